// The commonest elementary functions of float64.
#include "backends/cpu/kernels/elementwise/kernels.h"
#include "backends/cpu/kernels/entry.h"
#include "backends/cpu/kernels/simd/checked_math.h"

namespace falconet::cpu::FALCONET_ISA {
namespace {

template <Op Operation>
HWY_INLINE Doubles double_function(Doubles x) {
  const DoubleTag d;
  constexpr double largest_exponent = 700;
  constexpr double largest_angle = 39000;
  constexpr bool is_periodic = Operation == Op::sin || Operation == Op::cos;
  const auto fine = is_within(d, x, is_periodic ? largest_angle : largest_exponent);
  // Highway casts to integers, which is undefined for NaN.
  const Doubles small = hn::IfThenElseZero(fine, x);
  const auto mended = [&](Doubles fast, auto function)
                          FALCONET_INLINE { return checked(d, fast, fine, x, x, function); };
  switch (Operation) {
    case Op::exp: return mended(hn::Exp(d, small), [](double a, double) { return std::exp(a); });
    case Op::tanh: return mended(hn::Tanh(d, small), [](double a, double) { return std::tanh(a); });
    case Op::sigmoid:
      return mended(hn::Div(hn::Set(d, 1), hn::Add(hn::Set(d, 1), hn::Exp(d, hn::Neg(small)))),
                    [](double a, double) { return 1 / (1 + std::exp(-a)); });
    case Op::sin: return mended(hn::Sin(d, small), [](double a, double) { return std::sin(a); });
    case Op::cos: return mended(hn::Cos(d, small), [](double a, double) { return std::cos(a); });
    default:
      return checked(d, hn::Log(d, x), hn::And(hn::Lt(hn::Zero(d), x), is_within(d, x, infinity)),
                     x, x, [](double a, double) { return std::log(a); });
  }
}

template <Op Operation>
bool apply_to_doubles(const TypedJob& job) {
  for (Index first = 0; first < job.count; first += double_lanes) {
    const std::size_t bytes = HWY_MIN(job.count - first, double_lanes) * sizeof(double);
    const auto copy = [&](void* target, const void* source) FALCONET_INLINE {
      bytes == sizeof(Doubles) ? std::memcpy(target, source, sizeof(Doubles))
                               : std::memcpy(target, source, bytes);
    };
    Doubles values = hn::Set(double_tag, 1);
    copy(&values, job.arguments[0] + first * sizeof(double));
    values = double_function<Operation>(values);
    copy(job.output + first * sizeof(double), &values);
  }
  return true;
}

template <Op Operation>
constexpr KernelEntry function_of_doubles() {
  return entry<kernel::double_function, apply_to_doubles<Operation>>({.op = Operation});
}

}  // namespace

extern constinit const KernelTable double_functions_kernels = {
    function_of_doubles<Op::exp>(),  function_of_doubles<Op::log>(),
    function_of_doubles<Op::sin>(),  function_of_doubles<Op::cos>(),
    function_of_doubles<Op::tanh>(), function_of_doubles<Op::sigmoid>(),
};

}  // namespace falconet::cpu::FALCONET_ISA
