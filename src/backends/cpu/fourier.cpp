// The routine for Fourier: a mixed-radix FFT of several signals at once, with Bluestein's method
// for lengths that have a prime factor above five.
//
// It computes in float64. Models take the angle of a frequency that is only rounding noise, and in
// float32 both its parts would often be zero, whose quotient is NaN.
#include <algorithm>
#include <bit>
#include <complex>
#include <numbers>

#include "backends/cpu/kernels/fourier/kernels.h"
#include "backends/cpu/parallel_loop.h"
#include "backends/cpu/routines.h"

namespace falconet::cpu {
namespace {

using Complex = std::complex<double>;

// The library's product also rescues infinities, at several times the cost.
Complex times(Complex a, Complex b) {
  return {a.real() * b.real() - a.imag() * b.imag(), a.real() * b.imag() + a.imag() * b.real()};
}

// exp(-2 pi j numerator / denominator), exactly at each quarter of a turn.
Complex root_of_unity(Index numerator, Index denominator) {
  constexpr std::array<Complex, 4> quarters = {{{1, 0}, {0, -1}, {-1, 0}, {0, 1}}};
  const Index rest = 4 * numerator % denominator;
  const double angle =
      -std::numbers::pi / 2 * static_cast<double>(rest) / static_cast<double>(denominator);
  return times(quarters.at(static_cast<std::size_t>(4 * numerator / denominator % 4)),
               std::polar(1.0, angle));
}

// A view of complex numbers whose imaginary parts all follow the real ones.
struct Points {
  Complex operator[](Index i) const { return {real[i], imaginary[i]}; }
  void set(Index i, Complex value) const {
    real[i] = value.real();
    imaginary[i] = value.imag();
  }

  double* real = nullptr;
  double* imaginary = nullptr;
};

class PointTable : public Points {
 public:
  PointTable() = default;
  PointTable(Index count, FunctionRef<Complex(Index)> entry)
      : memory_(TensorType{DType::f64, {2, count}}.bytes()) {
    real = memory_.as<double>();
    imaginary = real + count;
    for (Index i = 0; i < count; ++i) set(i, entry(i));
  }

 private:
  Memory memory_;
};

bool has_only_small_factors(Index length) {
  for (const Index factor : {2, 3, 5}) {
    while (length % factor == 0) length /= factor;
  }
  return length == 1;
}

// The forward transform of complex signals that are interleaved, as [point][signal].
class ComplexTransform {
 public:
  ComplexTransform(const Kernels& kernels, Index length) : length_(length), size_(length) {
    for (std::uint8_t radix = 2; radix <= 5; ++radix) {
      passes_.at(radix) = kernels.find(kernel::fourier_pass, {.size = radix});
    }
    if (!has_only_small_factors(length)) size_ = 2 * length - 1;
    while (!has_only_small_factors(size_)) ++size_;
    roots_ = {size_, [&](Index i) { return root_of_unity(i, size_); }};
    if (size_ != length) prepare_chirps();
  }

  /// How many points of each signal `data` and `spare` must have room for.
  Index size() const { return size_; }

  /// The result is in what `data` then refers to.
  void run(Points& data, Points& spare, Index signals) const {
    if (size_ == length_) return run_passes(data, spare, signals);
    // The transform is a convolution with a chirp. Conjugating makes the second one an inverse.
    const auto scale = [&](const Points& factors, Index count, bool conjugates) {
      for (Index i = 0; i < count; ++i) {
        const Complex factor = factors[i];
        for (Index place = i * signals; place < (i + 1) * signals; ++place) {
          data.set(place, times(conjugates ? std::conj(data[place]) : data[place], factor));
        }
      }
    };
    scale(chirp_, length_, false);
    for (Index place = length_ * signals; place < size_ * signals; ++place) data.set(place, 0);
    run_passes(data, spare, signals);
    scale(filter_, size_, true);
    run_passes(data, spare, signals);
    scale(chirp_, length_, true);
  }

 private:
  void prepare_chirps() {
    chirp_ = {length_, [&](Index i) { return root_of_unity(i * i % (2 * length_), 2 * length_); }};
    const auto wrapped_chirp = [&](Index i) {
      const Index distance = std::min(i, size_ - i);
      return distance < length_ ? std::conj(chirp_[distance]) : 0;
    };
    const PointTable first(size_, wrapped_chirp);
    const PointTable second(size_, wrapped_chirp);
    Points data{first.real, first.imaginary};
    Points spare{second.real, second.imaginary};
    run_passes(data, spare, 1);
    filter_ = {size_, [&](Index i) { return std::conj(data[i]) / static_cast<double>(size_); }};
  }

  void run_passes(Points& data, Points& spare, Index signals) const {
    for (Index done = 1; done < size_;) {
      const Index rest = size_ / done;
      const Index radix = rest % 4 == 0 ? 4 : rest % 2 == 0 ? 2 : rest % 3 == 0 ? 3 : 5;
      passes_.at(static_cast<std::size_t>(radix))({{data.real, data.imaginary},
                                                   {spare.real, spare.imaginary},
                                                   {roots_.real, roots_.imaginary},
                                                   done,
                                                   rest / radix,
                                                   done * signals});
      std::swap(data, spare);
      done *= radix;
    }
  }

  Index length_;
  Index size_;
  std::array<KernelFor<kernel::fourier_pass>, 6> passes_;  // By radix.
  PointTable roots_;
  PointTable chirp_;
  PointTable filter_;  // The conjugate of the chirp's transform, over the size.
};

// A real signal of even length is transformed as half as many complex points.
template <typename T>
class FourierRoutine final : public Routine {
 public:
  explicit FourierRoutine(const StepContext& context)
      : fourier_(context.primitive<Fourier>()),
        input_(context.input(0)),
        output_(context.output()),
        signals_(sublist(output_.shape, 0, output_.shape.rank() - 2)),
        is_real_(input_.shape.back() == 1),
        length_(fourier_.hop > 0 ? context.program.shape(context.step.inputs[1])[0]
                                 : input_.shape[signals_.rank()]),
        is_halved_(is_real_ && length_ % 2 == 0),
        transform_(context.kernels, is_halved_ ? length_ / 2 : length_),
        batch_(std::clamp<Index>(cached_points / transform_.size(), 1, 16)) {
    if (fourier_.hop > 0) {
      window_ = context.input(1, Layout::rows);
      const int frames = signals_.rank() - 1;
      input_.strides.insert(frames, fourier_.hop * input_.strides[frames]);
    }
    if (is_halved_)
      half_roots_ = {length_ / 2 + 1, [&](Index i) { return root_of_unity(i, length_); }};
    kernel = transform_.size() > length_ || (is_halved_ && 2 * transform_.size() > length_)
                 ? "bluestein"
                 : "fft";
    // An odd number of cache lines keeps the four arrays out of each other's cache sets.
    pitch_ = (divide_up(transform_.size() * batch_, 8) | 1) * 8;
    scratch.per_thread = TensorType{DType::f64, {4, pitch_}}.bytes();
    const double cycles = static_cast<double>(element_count(signals_) * transform_.size()) *
                          std::bit_width(static_cast<std::uint64_t>(transform_.size()));
    loop_ = {1, element_count(signals_), batch_, task_count(cycles, context.threads())};
  }

  void run(const RunContext& context) const override {
    loop_.run(context, [&](Index /*run*/, Range signals, int thread) {
      auto* memory = context.scratch_of<double>(thread);
      for (Index first = signals.begin; first < signals.end; first += batch_) {
        const Index count = std::min(batch_, signals.end - first);
        Points data{memory, memory + pitch_};
        Points spare{memory + 2 * pitch_, memory + 3 * pitch_};
        for (Index i = 0; i < count; ++i)
          load(context, first + i, {data.real + i, data.imaginary + i}, count);
        transform_.run(data, spare, count);
        for (Index i = 0; i < count; ++i)
          store(context, first + i, {data.real + i, data.imaginary + i}, count);
      }
    });
  }

 private:
  // So many points of all signals, and as many spare ones, stay in a core's cache.
  static constexpr Index cached_points = 4096;

  // The inverse is the conjugate of the conjugate's transform.
  void load(const RunContext& context, Index signal, Points points, Index step) const {
    const T* first = input_.data<T>(context) + offset_at(signal, signals_, input_.strides);
    const Index stride = input_.strides[signals_.rank()];
    const T* window = fourier_.hop > 0 ? window_.data<T>(context) : nullptr;
    const auto sample = [&](Index i, Index part = 0) {
      const double value = first[i * stride + part];
      return window != nullptr ? value * window[i] : value;
    };
    if (is_halved_) {
      for (Index i = 0; i < length_ / 2; ++i)
        points.set(i * step, {sample(2 * i), sample(2 * i + 1)});
      return;
    }
    const double sign = fourier_.inverse ? -1 : 1;
    for (Index i = 0; i < length_; ++i) {
      points.set(i * step, {sample(i), is_real_ ? 0 : sign * sample(i, input_.strides.back())});
    }
  }

  void store(const RunContext& context, Index signal, Points points, Index step) const {
    T* output = output_.data<T>(context) + signal * 2 * output_.shape[signals_.rank()];
    const double scale = fourier_.inverse ? 1 / static_cast<double>(length_) : 1;
    const double sign = fourier_.inverse ? -scale : scale;
    for (Index k = 0; k < output_.shape[signals_.rank()]; ++k) {
      const Complex value = is_halved_ ? real_frequency(points, step, k) : points[k * step];
      output[2 * k] = static_cast<T>(value.real() * scale);
      output[2 * k + 1] = static_cast<T>(value.imag() * sign);
    }
    if (is_real_) output[1] = 0;  // Bluestein's method leaves noise of either sign there.
  }

  // Joins the transforms of the even and the odd samples, which are mixed in the points.
  Complex real_frequency(Points points, Index step, Index k) const {
    const Index half = length_ / 2;
    const Index lower = k <= half ? k : length_ - k;
    const Complex ahead = points[lower < half ? lower * step : 0];
    const Complex behind = std::conj(points[lower > 0 ? (half - lower) * step : 0]);
    const Complex odd = times(ahead - behind, half_roots_[lower]);
    const Complex value = (ahead + behind + Complex(odd.imag(), -odd.real())) * 0.5;
    return k <= half ? value : std::conj(value);
  }

  Fourier fourier_;
  HostOperand input_;  // Its strides see frames as signals.
  HostOperand output_;
  HostOperand window_;
  Shape signals_;
  bool is_real_;
  Index length_;
  bool is_halved_;
  ComplexTransform transform_;
  Index batch_;
  Index pitch_ = 0;
  PointTable half_roots_;
  ParallelLoop loop_;
};

RoutinePtr make_fourier(const StepContext& context) {
  if (context.program.type(context.step.inputs[0]).count() == 0) return nullptr;
  return takes_float32(context.program, context.step) ? construct<FourierRoutine<float>>(context)
                                                      : construct<FourierRoutine<double>>(context);
}

bool takes_wide_floats(const Program& program, const Step& step) {
  return takes_float32(program, step) || program.dtype(step.inputs[0]) == DType::f64;
}

}  // namespace

extern constinit const RoutineTable fourier_routines = {
    {.primitive = kinds<Fourier>, .make = make_fourier, .takes_types = takes_wide_floats},
};

}  // namespace falconet::cpu
