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

// The standard's distributions differ between libraries; these two are the same everywhere.
double draw_uniform(std::mt19937& generator) {
  const auto high = static_cast<double>(generator() >> 5U);
  const auto low = static_cast<double>(generator() >> 6U);
  return (high * 0x1p26 + low) * 0x1p-53;
}

// By Box and Muller's method.
double draw_normal(std::mt19937& generator) {
  const double radius = std::sqrt(-2 * std::log(1 - draw_uniform(generator)));
  return radius * std::cos(2 * std::numbers::pi * draw_uniform(generator));
}

}  // namespace

void run(const Fourier& fourier, const Operands& operands) {
  const HostView& input = operands.inputs[0];
  const HostView& output = operands.outputs[0];
  const int axis = input.shape.rank() - 2;
  const double scale = fourier.inverse ? 1 / static_cast<double>(input.shape[axis]) : 1;
  check_memory_limit(3 * input.shape[axis] * Index{sizeof(Complex)});
  std::vector<Complex> signal(static_cast<std::size_t>(input.shape[axis]));
  const bool is_real = input.shape.back() == 1;
  const auto kept = static_cast<std::size_t>(output.shape[axis]);
  FourierPlan plan(signal.size(), fourier.inverse);
  for_each_index(sublist(input.shape, 0, axis), operands.deadline, [&](const AxisList& index) {
    for (Index source = dot(index, input.strides); Complex & value : signal) {
      value = {input.load<double>(source),
               is_real ? 0 : input.load<double>(source + input.strides.back())};
      source += input.strides[axis];
    }
    plan.transform(signal, operands.deadline);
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
  // Rounding to float32 must not reach one.
  const double highest = output.dtype == DType::f32 ? 1 - 0x1p-24 : 1;
  for_each_index(output.shape, operands.deadline, [&](const AxisList& index) {
    output.store(dot(index, output.strides), random.distribution == Distribution::normal
                                                 ? draw_normal(generator)
                                                 : std::min(draw_uniform(generator), highest));
  });
}

}  // namespace falconet::reference
