#include "backends/gpu/kernels/subnormals.h"

#include <array>

#include "core/fail.h"

namespace falconet::gpu {
namespace {

constexpr std::array subnormal_definitions = {
    // The root of a subnormal is normal, and so is that of a result which would be one.
    R"(float full_power(float a, float b) {
  if (b == 2.0f) return full_product(a, a);
  const float plain = power(as_normal(a), b);
  if (IS_NAN(plain) || is_singular(a) || (is_normal(a) && is_normal(plain))) return plain;
  const float root = power(full_root(with_sign(a, 0u)), b);
  return with_sign(full_product(root, root), BITS_OF(plain));
})",
    R"(float full_exp(float x) {
  const float result = exp(x < -87.0f ? 0.5f * x : x);
  return x < -87.0f ? full_product(result, result) : result;
})",
    R"(float full_log(float x) {
  return logarithm(is_tiny(x) ? lifted(x) : x) - (is_tiny(x) ? 44.361420f : 0.0f);
})",
    R"(float full_root(float x) {
  return sqrt(is_tiny(x) ? lifted(x) : x) * (is_tiny(x) ? 2.3283064365386963e-10f : 1.0f);
})",
    R"(float full_modulo(float a, float b) {
  const float rest = full_remainder(a, b);
  if (is_singular(rest)) return IS_NAN(rest) ? rest : with_sign(rest, BITS_OF(b));
  return (BITS_OF(rest) ^ BITS_OF(b)) >= 0x80000000u ? full_sum(rest, b) : rest;
})",
    // A subnormal remainder of a larger dividend needs a tiny divisor. Taking away multiples of the
    // lifted divisor first leaves a rest that is small enough to lift too.
    R"(float full_remainder(float a, float b) {
  if (!is_tiny(b) || is_singular(b)) return exact_remainder(a, b);
  const float rest = exact_remainder(a, lifted(b));
  return IS_NAN(rest) ? rest : lowered(exact_remainder(lifted(rest), lifted(b)));
})",
    R"(float full_clamp(float x, float lowest, float highest) {
  const float raised = rank_of(x) < rank_of(lowest) ? lowest : x;
  return IS_NAN(x) ? x : (rank_of(highest) < rank_of(raised) ? highest : raised);
})",
    R"(bool full_less(float a, float b) { return rank_of(a) < rank_of(b) && a <= b; })",
    R"(bool full_equal(float a, float b) { return rank_of(a) == rank_of(b) && !IS_NAN(a); })",
    // Integers in the order of the floats. Both zeros have the same one.
    R"(int rank_of(float x) {
  const int magnitude = CAST(int, BITS_OF(x) & 0x7FFFFFFFu);
  return BITS_OF(x) >= 0x80000000u ? -magnitude : magnitude;
})",
    // Beside a larger term a subnormal rounds away in any case.
    R"(float full_sum(float a, float b) {
  if (!is_tiny(a) || !is_tiny(b)) return a + b;
  return lowered(lifted(a) + lifted(b));
})",
    R"(float full_product(float a, float b) {
  const float plain = a * b;
  if (is_normal(plain)) return plain;
  if (is_singular(a) || is_singular(b)) return as_normal(a) * as_normal(b);
  const uint left = significand_of(a) << 8, right = significand_of(b) << 7;
  const uint digits = mul_hi(left, right) | (left * right != 0u ? 1u : 0u);
  const int carry = CAST(int, digits >> 30);
  return assembled(BITS_OF(a) ^ BITS_OF(b), exponent_of(a) + exponent_of(b) - 127 + carry,
                   digits << (1 - carry));
})",
    R"(float full_ratio(float a, float b) {
  const float plain = divided(a, b);
  if (is_singular(a) || is_singular(b)) return plain;
  if (is_normal(plain) && is_normal(a) && is_normal(b)) return plain;
  const uint bottom = significand_of(b);
  const int borrow = significand_of(a) < bottom ? 1 : 0;
  uint rest = significand_of(a) << borrow, digits = 0u;
  ROLLED for (int place = 0; place < 31; place += 1) {
    digits = 2u * digits + (rest >= bottom ? 1u : 0u);
    rest = 2u * (rest >= bottom ? rest - bottom : rest);
  }
  return assembled(BITS_OF(a) ^ BITS_OF(b), exponent_of(a) - exponent_of(b) + 127 - borrow,
                   digits | (rest != 0u ? 1u : 0u));
})",
    // Rounds to nearest even. The digits' leading one is bit 30, and bit 0 stands for all below.
    R"(float assembled(uint sign_bit, int exponent, uint digits) {
  const int shift = 7 + max(1 - exponent, 0);
  if (shift > 31) return FLOAT_OF(sign_bit & 0x80000000u);
  const uint kept = (digits + (1u << (shift - 1)) - 1u + ((digits >> shift) & 1u)) >> shift;
  const uint finite = (CAST(uint, max(exponent, 1) - 1) << 23) + kept;
  return FLOAT_OF((sign_bit & 0x80000000u) | (exponent > 254 ? 0x7F800000u : finite));
})",
    R"(uint significand_of(float x) {
  return (BITS_OF(is_tiny(x) ? lifted(x) : x) & 0x7FFFFFu) | 0x800000u;
})",
    // With its bias. That of a subnormal is below one.
    R"(int exponent_of(float x) {
  return CAST(int, (BITS_OF(is_tiny(x) ? lifted(x) : x) >> 23) & 0xFFu) - (is_tiny(x) ? 64 : 0);
})",
    // A small float times 2^64, and back.
    R"(float lifted(float x) {
  const uint bits = BITS_OF(x) & 0x7FFFFFFFu;
  return with_sign(bits < 0x800000u ? CAST(float, bits) * FLOAT_OF(0x15000000u)
                                    : FLOAT_OF(bits + 0x20000000u), BITS_OF(x));
})",
    R"(float lowered(float x) {
  const uint bits = BITS_OF(x) & 0x7FFFFFFFu;
  const uint magnitude = bits >= 0x20800000u
      ? bits - 0x20000000u : CAST(uint, rint(FLOAT_OF(bits) * FLOAT_OF(0x6A000000u)));
  return FLOAT_OF(magnitude | (BITS_OF(x) & 0x80000000u));
})",
    // The least normal float stands in for a subnormal, where only its sign matters.
    R"(float as_normal(float x) {
  return !is_singular(x) && !is_normal(x) ? with_sign(FLOAT_OF(0x800000u), BITS_OF(x)) : x;
})",
    R"(float with_sign(float x, uint sign_bit) {
  return FLOAT_OF((BITS_OF(x) & 0x7FFFFFFFu) | (sign_bit & 0x80000000u));
})",
    // Below 2^-100.
    R"(bool is_tiny(float x) { return (BITS_OF(x) & 0x7FFFFFFFu) < 0x0D800000u; })",
    R"(bool is_normal(float x) { return (BITS_OF(x) & 0x7FFFFFFFu) - 0x800000u < 0x7F000000u; })",
};

}  // namespace

std::string keeping_subnormals(Op op, std::string_view native) {
  const auto near_zero = [&](std::string_view tangent) {
    return message("is_tiny({{0}}) ? {} : {}", tangent, native);
  };
  switch (op) {
    case Op::negate: return "with_sign({0}, ~BITS_OF({0}))";
    case Op::absolute: return "with_sign({0}, 0u)";
    case Op::sign: return "sign_of(as_normal({0}))";
    case Op::floor: return "floor(as_normal({0}))";
    case Op::ceil: return "ceil(as_normal({0}))";
    case Op::reciprocal: return "full_ratio(1.0f, {0})";
    case Op::sqrt: return "full_root({0})";
    case Op::exp: return "full_exp({0})";
    case Op::log: return "full_log({0})";
    case Op::expm1:
    case Op::log1p:
    case Op::sin:
    case Op::tan:
    case Op::asin:
    case Op::atan:
    case Op::sinh:
    case Op::tanh:
    case Op::asinh:
    case Op::atanh: return near_zero("{0}");
    case Op::erf: return near_zero("full_product({0}, 1.1283792f)");
    case Op::silu:
    case Op::hard_swish:
    case Op::gelu:
    case Op::gelu_tanh: return near_zero("lowered(0.5f * lifted({0}))");
    case Op::add: return "full_sum({0}, {1})";
    case Op::subtract: return "full_sum({0}, with_sign({1}, ~BITS_OF({1})))";
    case Op::multiply: return "full_product({0}, {1})";
    case Op::divide: return "full_ratio({0}, {1})";
    case Op::modulo: return "full_modulo({0}, {1})";
    case Op::remainder: return "full_remainder({0}, {1})";
    case Op::power: return "full_power({0}, {1})";
    case Op::minimum: return "full_less({0}, {1}) || IS_NAN({0}) ? {0} : {1}";
    case Op::maximum: return "full_less({1}, {0}) || IS_NAN({0}) ? {0} : {1}";
    case Op::leaky_relu: return "rank_of({0}) < 0 ? full_product({0}, {1}) : {0}";
    case Op::equal: return "full_equal({0}, {1}) ? 1 : 0";
    case Op::less: return "full_less({0}, {1}) ? 1 : 0";
    case Op::less_equal: return "full_less({0}, {1}) || full_equal({0}, {1}) ? 1 : 0";
    case Op::scale_shift: return "full_sum(full_product({0}, {1}), {2})";
    case Op::clamp: return "full_clamp({0}, {1}, {2})";
    default: return std::string(native);
  }
}

std::span<const char* const> subnormal_functions() {
  return subnormal_definitions;
}

}  // namespace falconet::gpu
