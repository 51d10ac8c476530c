// Cases for elementwise work that meets or gives subnormal floats.
#include <cmath>
#include <limits>

#include "backends/kernel_cases.h"
#include "core/fail.h"

namespace falconet::testing {
namespace {

// Zeros and extremes, and numbers of either sign from the least subnormal upward.
std::vector<float> small_and_awkward_numbers() {
  using Limits = std::numeric_limits<float>;
  std::vector<float> numbers = {0, 1, 0.5, 3, 1e-20F, 1e30F, Limits::min(), Limits::infinity()};
  std::mt19937 generator(1);
  std::uniform_real_distribution<float> significand(1, 2);
  for (int exponent = -149; exponent < 8; exponent += exponent < -120 ? 1 : 5) {
    numbers.push_back(std::ldexp(significand(generator), exponent));
  }
  for (std::size_t i = 0, count = numbers.size(); i < count; ++i) numbers.push_back(-numbers[i]);
  numbers.push_back(Limits::quiet_NaN());
  return numbers;
}

// Brings subnormals up to ordinary sizes, where a tolerance means something.
Value enlarged(Sketch& b, const Value& x) {
  return b.multiply(b.multiply(x, 1e20), 1e20);
}

}  // namespace

Cases subnormal_cases() {
  using enum Op;
  Cases cases;
  const auto add_case = [&](Op op, double tolerance, const Design& design) {
    cases.push_back(
        {message("operation {} on subnormals", static_cast<int>(op)), "", design, tolerance});
  };
  for (const Op op : {add, subtract, multiply, divide, modulo, remainder, minimum, maximum,
                      leaky_relu, equal, less, less_equal, clamp, scale_shift}) {
    add_case(op, 0, [=](Sketch& b) {
      const Value x = b.input_of(small_and_awkward_numbers());
      const Value column = b.reshape(x, {x.count(), 1});
      if (op == clamp) return b.clamp(x, -1e-41, 1e-42);
      return op == scale_shift ? b.map(op, {column, x, 1e-42}) : b.map(op, {column, x});
    });
  }
  for (const Op op : {negate, absolute, sign, floor, ceil, round, cast}) {
    add_case(op, 0, [=](Sketch& b) {
      const Value x = b.input_of(small_and_awkward_numbers());
      return op == cast ? b.cast(x, DType::boolean) : b.map(op, {x});
    });
  }
  for (const Op op : {reciprocal, sqrt, log}) {
    add_case(op, 2e-6,
             [=](Sketch& b) { return b.map(op, {b.random_input({99}, 4e-39F, 1e-38F)}); });
  }
  for (const Op op : {expm1, log1p, sin, tan, asin, atan, sinh, tanh, asinh, atanh, erf, silu,
                      hard_swish, gelu, gelu_tanh}) {
    add_case(op, 2e-5, [=](Sketch& b) {
      return enlarged(b, b.map(op, {b.random_input({99}, -1e-38F, 1e-38F)}));
    });
  }
  add_case(exp, 2e-5,
           [](Sketch& b) { return enlarged(b, b.map(exp, {b.random_input({99}, -90, -88)})); });
  add_case(power, 2e-5,
           [](Sketch& b) { return b.map(power, {b.random_input({99}, 1e-41F, 1e-40F), 0.25}); });
  add_case(power, 2e-5, [](Sketch& b) {
    return enlarged(b, b.map(power, {b.random_input({99}, -2e-13F, -1e-13F), 3}));
  });

  const auto sums_of_zeros = [](Sketch& b) {
    return b.matmul(b.random_input({9, 5}, 0, 0), b.weights({5, 19}));
  };
  cases.push_back({"a subnormal guard after a GEMM", "", [=](Sketch& b) {
                     return b.map(log, {b.add(sums_of_zeros(b), b.input_of({1e-40F}))});
                   }});
  cases.push_back({"a subnormal shift of a GEMM", "",
                   [=](Sketch& b) { return b.add(sums_of_zeros(b), 1e-40); }, 0});
  cases.push_back({"a subnormal from a GEMM's epilogue", "",
                   [=](Sketch& b) { return b.map(exp, {b.subtract(sums_of_zeros(b), 88)}); }});
  cases.push_back({"a subnormal epsilon", "", [](Sketch& b) {
                     return b.normalize(b.random_input({3, 19}, 0, 0), b.weights({19}),
                                        b.weights({19}), {1e-40F});
                   }});
  return cases;
}

}  // namespace falconet::testing
