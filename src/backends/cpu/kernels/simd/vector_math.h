// Elementary functions on vectors, good to a few units in the last place.
//
// The polynomials are minimax fits of the relative error over the ranges that they are used on.
#pragma once

#include <limits>
#include <numbers>
#include <utility>

#include "backends/cpu/kernels/simd/loops.h"
#include "backends/cpu/kernels/simd/native_lanes.h"

namespace falconet::cpu::FALCONET_ISA {

using L = NativeLanes;

inline constexpr float infinity = std::numeric_limits<float>::infinity();

HWY_INLINE Vector bounded(Vector x, float lowest, float highest) {
  return L::at_most(L::at_least(x, L::splat(lowest)), L::splat(highest));
}

/// NaN if either argument is, like `smaller`.
HWY_INLINE Vector larger(Vector a, Vector b) {
  return L::bounds_pass_nan ? L::at_least(a, b)
                            : hn::IfThenElse(hn::IsNaN(b), b, L::at_least(a, b));
}

HWY_INLINE Vector smaller(Vector a, Vector b) {
  return L::bounds_pass_nan ? L::at_most(a, b) : hn::IfThenElse(hn::IsNaN(b), b, L::at_most(a, b));
}

/// The coefficients come from the constant one up.
template <typename... Rest>
HWY_INLINE Vector polynomial(Vector x, float first, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return L::splat(first);
  } else {
    return L::multiply_add(polynomial(x, rest...), x, L::splat(first));
  }
}

/// 2^t as `fraction * power`, where `power` is 2^round(t).
struct PowerOfTwo {
  /// For t in [-127, 128]. At those ends `power` is zero and infinity.
  HWY_INLINE explicit PowerOfTwo(Vector t) {
    // Adding this leaves round(t), plus the exponent's bias, in the lowest bits.
    const Vector shifter = L::splat(0x1.8p23F + 127);
    const Vector shifted = hn::Add(t, shifter);
    power = hn::BitCast(tag, hn::ShiftLeft<23>(hn::BitCast(hn::RebindToUnsigned<Tag>(), shifted)));
    fraction = near_zero(hn::Sub(t, hn::Sub(shifted, shifter)));
  }

  /// 2^t for t in [-0.5, 0.5].
  static HWY_INLINE Vector near_zero(Vector t) {
    return polynomial(t, 1, 0.693146978F, 0.240222421F, 0.0555073375F, 0.00967151286F,
                      0.00132647271F);
  }

  Vector fraction;
  Vector power;
};

#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3

// AVX-512 takes a float apart and scales it in one instruction each, over the whole range.
HWY_INLINE Vector power_of_two(Vector t) {
  const Vector rest{_mm512_reduce_ps(t.raw, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC)};
  return Vector{_mm512_scalef_ps(PowerOfTwo::near_zero(rest).raw, hn::Sub(t, rest).raw)};
}

HWY_INLINE Vector power_of_two_below_one(Vector t) {
  return power_of_two(t);
}

HWY_INLINE Vector one_plus_power_of_two(Vector t) {
  return hn::Add(power_of_two(t), L::splat(1));
}

#else

HWY_INLINE Vector power_of_two_below_one(Vector t) {
  const PowerOfTwo parts(L::at_least(t, L::splat(-127)));
  return hn::Mul(parts.fraction, parts.power);
}

HWY_INLINE Vector one_plus_power_of_two(Vector t) {
  const PowerOfTwo parts(bounded(t, -127, 128));
  return L::multiply_add(parts.fraction, parts.power, L::splat(1));
}

#endif

/// For x <= 0, as in a softmax.
HWY_INLINE Vector exp_of_negative(Vector x) {
  return power_of_two_below_one(hn::Mul(x, L::splat(std::numbers::log2e_v<float>)));
}

HWY_INLINE Vector exp(Vector x) {
  // ln 2 in two parts keeps the remainder exact, and two factors reach both ends of the range.
  x = bounded(x, -104, 89);
  const Vector log2e = L::splat(std::numbers::log2e_v<float>);
  const Vector whole = hn::Round(hn::Mul(x, log2e));
  const Vector rest = L::multiply_add(whole, L::splat(2.12194440e-4F),
                                      L::multiply_add(whole, L::splat(-0.693359375F), x));
  const Vector half = hn::Round(hn::Mul(whole, L::splat(0.5F)));
  const Vector first = hn::Mul(PowerOfTwo::near_zero(hn::Mul(rest, log2e)), PowerOfTwo(half).power);
  return hn::Mul(first, PowerOfTwo(hn::Sub(whole, half)).power);
}

/// 1 + exp(-x)
HWY_INLINE Vector sigmoid_divisor(Vector x) {
  return one_plus_power_of_two(hn::Mul(x, L::splat(-std::numbers::log2e_v<float>)));
}

HWY_INLINE Vector sigmoid(Vector x) {
  return hn::Div(L::splat(1), sigmoid_divisor(x));
}

HWY_INLINE Vector silu(Vector x) {
  return hn::Div(x, sigmoid_divisor(x));
}

HWY_INLINE Vector hard_swish(Vector x) {
  return hn::Mul(x, bounded(polynomial(x, 0.5F, 1.0F / 6), 0, 1));
}

HWY_INLINE Vector gelu_tanh(Vector x) {
  // (1 + tanh(z)) / 2 is sigmoid(2 z).
  constexpr float slope = 2 * std::numbers::sqrt2_v<float> * std::numbers::inv_sqrtpi_v<float>;
  const Vector argument = hn::Mul(x, polynomial(hn::Mul(x, x), slope, slope * 0.044715F));
  return hn::Div(x, sigmoid_divisor(argument));
}

HWY_INLINE Vector tanh(Vector x) {
  x = bounded(x, -9, 9);
  const Vector u = hn::Mul(x, x);
  const Vector above =
      polynomial(u, 1, 0.13381027F, 0.00349558974F, 2.06091072e-05F, 1.33546926e-08F);
  const Vector below =
      polynomial(u, 1, 0.467143426F, 0.0258769884F, 0.000328563739F, 7.77657176e-07F);
  return bounded(hn::Div(hn::Mul(x, above), below), -1, 1);
}

/// From here on, erf is one to within a float.
inline constexpr float erf_limit = 3.92F;

/// `gain * erf(z) / z`, where z squared is `scale * u` and within the limit. The two factors are
/// constants, and cost nothing: they go into the coefficients.
HWY_INLINE Vector erf_quotient(Vector u, double scale = 1, double gain = 1) {
  const auto scaled = [&](double factor, auto... coefficients) FALCONET_INLINE {
    const float terms[] = {
        static_cast<float>(coefficients * std::exchange(factor, factor * scale))...};
    return polynomial(u, terms[0], terms[1], terms[2], terms[3], terms[4], terms[5]);
  };
  return hn::Div(
      scaled(gain, 1.12837915F, 0.190406951F, 0.0527487919F, 0.00376563897F, 0.000284883429F,
             2.05008628e-06F),
      scaled(1, 1, 0.502076508F, 0.114109316F, 0.0149692606F, 0.00116254124F, 3.80917414e-05F));
}

HWY_INLINE Vector erf(Vector x) {
  x = bounded(x, -erf_limit, erf_limit);
  return bounded(hn::Mul(x, erf_quotient(hn::Mul(x, x))), -1, 1);
}

HWY_INLINE Vector gelu(Vector x) {
  // Below the limit the factor is zero, since erf's rounding error would grow with x.
  constexpr float limit = erf_limit * std::numbers::sqrt2_v<float>;
  const Vector factor = hn::IfThenZeroElse(hn::Lt(x, L::splat(-limit)), x);
  const Vector within = L::at_most(factor, L::splat(limit));
  const Vector slope = erf_quotient(hn::Mul(within, within), 0.5, 0.5 / std::numbers::sqrt2);
  // Rounded on its own, the product gives a sum of exactly one at the upper limit.
  return hn::Mul(factor, hn::Add(hn::Mul(within, slope), L::splat(0.5F)));
}

}  // namespace falconet::cpu::FALCONET_ISA
