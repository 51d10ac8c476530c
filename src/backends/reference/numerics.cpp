// Fourier transforms, determinants and random numbers.
#include <cmath>
#include <complex>
#include <numbers>
#include <random>
#include <vector>

#include "backends/reference/compute.h"
#include "backends/reference/loops.h"
#include "ir/random_stream.h"

namespace falconet::reference {
namespace {

using Complex = std::complex<double>;

// The library's product also rescues infinities, at several times the cost.
Complex times(Complex a, Complex b) {
  return {a.real() * b.real() - a.imag() * b.imag(), a.real() * b.imag() + a.imag() * b.real()};
}

std::size_t smallest_factor(std::size_t number) {
  for (std::size_t factor = 2; factor * factor <= number; ++factor) {
    if (number % factor == 0) return factor;
  }
  return number;
}

// Cooley and Tukey's transform for one length, in Stockham's order: a pass for each prime factor.
class FourierPlan {
 public:
  FourierPlan(std::size_t length, bool inverse) : roots_(length), spare_(length) {
    const double turn = (inverse ? 2 : -2) * std::numbers::pi / static_cast<double>(length);
    for (double i = 0; Complex & root : roots_) root = std::polar(1.0, turn * i++);
  }

  void transform(std::vector<Complex>& signal, const Deadline& deadline) {
    for (std::size_t done = 1; done < signal.size();) {
      const std::size_t radix = smallest_factor(signal.size() / done);
      merge(signal, done, radix, deadline);
      signal.swap(spare_);
      done *= radix;
    }
  }

 private:
  // `signal` holds interleaved transforms of length `done`. Merges each `radix` of them into one.
  void merge(const std::vector<Complex>& signal, std::size_t done, std::size_t radix,
             const Deadline& deadline) {
    constexpr std::size_t slow_radix = 256;
    const std::size_t length = signal.size();
    const std::size_t count = length / (done * radix);
    for (std::size_t frequency = 0; frequency < done * radix; ++frequency) {
      if (radix > slow_radix) deadline.check();
      const Complex* parts = &signal[frequency % done * radix * count];
      Complex* sums = &spare_[frequency * count];
      std::copy_n(parts, count, sums);
      for (std::size_t part = 1; part < radix; ++part) {
        const Complex root = roots_[part * frequency * count % length];
        for (std::size_t i = 0; i < count; ++i) sums[i] += times(root, parts[part * count + i]);
      }
    }
  }

  std::vector<Complex> roots_;
  std::vector<Complex> spare_;
};

// The signals, or their frames as a view in which they overlap.
HostView frames_of(const Fourier& fourier, std::span<const HostView> inputs, const Shape& output) {
  HostView frames = inputs[0];
  if (fourier.hop == 0) return frames;
  const int axis = frames.shape.rank() - 2;
  frames.shape[axis] = inputs[1].shape[0];
  frames.shape.insert(axis, output[axis]);
  frames.strides.insert(axis, fourier.hop * frames.strides[axis]);
  return frames;
}

// Gaussian elimination with partial pivoting.
double determinant_of(std::vector<double> matrix, std::size_t size, const Deadline& deadline) {
  const auto row = [&](std::size_t number) {
    return std::span(matrix).subspan(number * size, size);
  };
  double product = 1;
  for (std::size_t column = 0; column < size; ++column) {
    deadline.check();
    std::size_t pivot = column;
    for (std::size_t i = column; i < size; ++i) {
      if (std::abs(row(i)[column]) > std::abs(row(pivot)[column])) pivot = i;
    }
    if (pivot != column) {
      std::ranges::swap_ranges(row(pivot), row(column));
      product = -product;
    }
    if (row(column)[column] == 0) return 0;
    product *= row(column)[column];
    for (std::size_t i = column + 1; i < size; ++i) {
      const double ratio = row(i)[column] / row(column)[column];
      for (std::size_t j = column; j < size; ++j) row(i)[j] -= ratio * row(column)[j];
    }
  }
  return product;
}

// The standard's distributions differ between libraries. This is NumPy's, as ONNX's tests expect.
double draw_uniform(std::mt19937& generator) {
  const auto high = static_cast<std::int64_t>(generator() >> 5U);
  const auto low = static_cast<std::int64_t>(generator() >> 6U);
  return static_cast<double>((high << 26) + low) * 0x1p-53;
}

}  // namespace

void run(const Fourier& fourier, const Operands& operands) {
  const HostView input = frames_of(fourier, operands.inputs, operands.outputs[0].shape);
  const HostView& output = operands.outputs[0];
  const int axis = input.shape.rank() - 2;
  const double scale = fourier.inverse ? 1 / static_cast<double>(input.shape[axis]) : 1;
  check_memory_limit(4 * input.shape[axis] * Index{sizeof(Complex)});
  std::vector<Complex> signal(static_cast<std::size_t>(input.shape[axis]));
  const std::vector window =
      fourier.hop > 0 ? operands.inputs[1].to_vector<double>() : std::vector(signal.size(), 1.0);
  const bool is_real = input.shape.back() == 1;
  const auto kept = static_cast<std::size_t>(output.shape[axis]);
  FourierPlan plan(signal.size(), fourier.inverse);
  for_each_index(sublist(input.shape, 0, axis), operands.deadline, [&](const AxisList& index) {
    Index source = dot(index, input.strides);
    for (std::size_t i = 0; i < signal.size(); ++i, source += input.strides[axis]) {
      signal[i] =
          window[i] * Complex(input.load<double>(source),
                              is_real ? 0 : input.load<double>(source + input.strides.back()));
    }
    plan.transform(signal, operands.deadline);
    // Rounding would leave noise of either sign there.
    if (is_real && signal.size() % 2 == 0) signal[signal.size() / 2].imag(0);
    for (Index target = dot(index, output.strides);
         const Complex& value : std::span(signal).first(kept)) {
      output.store(target, value.real() * scale);
      output.store(target + output.strides.back(), value.imag() * scale);
      target += output.strides[axis];
    }
  });
}

void run(const Determinant& /*determinant*/, const Operands& operands) {
  const HostView& matrices = operands.inputs[0];
  const HostView& output = operands.outputs[0];
  const auto size = static_cast<std::size_t>(matrices.shape[1]);
  for (Index i = 0; i < output.shape[0]; ++i) {
    output.store(i * output.strides[0], determinant_of(matrices.part(0, i, 1).to_vector<double>(),
                                                       size, operands.deadline));
  }
}

void run(const Random& random, const Operands& operands) {
  const HostView& output = operands.outputs[0];
  std::optional<RandomStream> fresh;
  if (random.stream == nullptr) fresh.emplace(random.seed ? *random.seed : std::random_device{}());
  std::mt19937& generator = (fresh ? *fresh : *random.stream).generator;
  constexpr Index draws_per_check = 1 << 16;
  const Index count = output.count();
  const auto fill = [&]<typename T>(T highest) {
    for (Index i = 0; i < count; ++i) {
      if (i % draws_per_check == 0) operands.deadline.check();
      const T value = std::min(static_cast<T>(draw_uniform(generator)), highest);
      std::memcpy(output.data + i * Index{sizeof(T)}, &value, sizeof(T));
    }
  };
  // Rounding to float32 must not reach one.
  output.dtype == DType::f32 ? fill(1 - 0x1p-24F) : fill(1.0);
}

}  // namespace falconet::reference
