#include "backends/reference/scalar_math.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "backends/reference/loops.h"

namespace falconet::reference {
namespace {

template <typename T>
T negated(T a) {
  return static_cast<T>(-static_cast<Wrapping<T>>(a));
}

// The operations that read the same for every wide type.
template <typename T>
T apply_common(Op op, T a, T b, T c) {
  switch (op) {
    case Op::negate: return negated(a);
    case Op::sign: return std::isnan(a) ? a : static_cast<T>((a > T{0}) - (T{0} > a));
    case Op::add: return wrapping_add(a, b);
    case Op::subtract: return wrapping_add(a, negated(b));
    case Op::multiply: return wrapping_multiply(a, b);
    case Op::minimum: return smaller(a, b);
    case Op::maximum: return larger(a, b);
    case Op::leaky_relu: return T{0} > a ? wrapping_multiply(a, b) : a;
    case Op::equal: return a == b;
    case Op::less: return a < b;
    case Op::less_equal: return a <= b;
    case Op::clamp: return smaller(larger(a, b), c);
    default: fail(ErrorCode::internal, "operation {} on the wrong type", static_cast<int>(op));
  }
}

// Turns a remainder with the dividend's sign into one with the divisor's.
template <typename T>
T toward_divisor(T remainder, T divisor) {
  const bool signs_differ = (T{0} > remainder) != (T{0} > divisor);
  return remainder != 0 && signs_differ ? remainder + divisor : remainder;
}

template <typename T>
T integer_power(T base, T exponent) {
  if (T{0} > exponent && base != 1 && base != static_cast<T>(-1)) return 0;
  T result = 1;
  for (auto bits = static_cast<std::uint64_t>(exponent); bits != 0; bits >>= 1U) {
    if ((bits & 1U) != 0) result = wrapping_multiply(result, base);
    base = wrapping_multiply(base, base);
  }
  return result;
}

template <typename T>
T apply_integer(Op op, T a, T b, T c) {
  // The lowest signed value over -1 would trap.
  const bool by_minus_one = std::is_signed_v<T> && b == static_cast<T>(-1);
  const auto remainder = [&] { return by_minus_one ? 0 : a % b; };
  const auto shift = static_cast<std::uint64_t>(b);
  switch (op) {
    case Op::absolute: return T{0} > a ? negated(a) : a;
    case Op::bit_not: return ~a;
    case Op::divide: return by_minus_one ? negated(a) : a / b;
    case Op::modulo: return toward_divisor<T>(remainder(), b);
    case Op::remainder: return remainder();
    case Op::power: return integer_power(a, b);
    case Op::bit_and: return a & b;
    case Op::bit_or: return a | b;
    case Op::bit_xor: return a ^ b;
    case Op::shift_left: return shift < 64 ? a << shift : 0;
    case Op::shift_right: return shift < 64 ? a >> shift : a >> 63 >> 1;
    default: return apply_common(op, a, b, c);
  }
}

double sigmoid(double x) {
  return 1 / (1 + std::exp(-x));
}

double gelu_tanh(double x) {
  const double inner = std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x);
  return x * (1 + std::tanh(inner)) / 2;
}

}  // namespace

double apply(Op op, double a, double b, double c) {
  switch (op) {
    case Op::absolute: return std::abs(a);
    case Op::floor: return std::floor(a);
    case Op::ceil: return std::ceil(a);
    case Op::round: return std::nearbyint(a);
    case Op::reciprocal: return 1 / a;
    case Op::sqrt: return std::sqrt(a);
    case Op::exp: return std::exp(a);
    case Op::expm1: return std::expm1(a);
    case Op::log: return std::log(a);
    case Op::log1p: return std::log1p(a);
    case Op::sin: return std::sin(a);
    case Op::cos: return std::cos(a);
    case Op::tan: return std::tan(a);
    case Op::asin: return std::asin(a);
    case Op::acos: return std::acos(a);
    case Op::atan: return std::atan(a);
    case Op::sinh: return std::sinh(a);
    case Op::cosh: return std::cosh(a);
    case Op::tanh: return std::tanh(a);
    case Op::asinh: return std::asinh(a);
    case Op::acosh: return std::acosh(a);
    case Op::atanh: return std::atanh(a);
    case Op::erf: return std::erf(a);
    case Op::sigmoid: return sigmoid(a);
    case Op::softplus: return larger(a, 0.0) + std::log1p(std::exp(-std::abs(a)));
    case Op::silu: return a * sigmoid(a);
    case Op::hard_swish: return a * std::clamp(a / 6 + 0.5, 0.0, 1.0);
    case Op::gelu: return a * std::erfc(-a / std::numbers::sqrt2) / 2;
    case Op::gelu_tanh: return gelu_tanh(a);
    case Op::divide: return a / b;
    case Op::modulo: return std::copysign(toward_divisor(std::fmod(a, b), b), b);
    case Op::remainder: return std::fmod(a, b);
    case Op::power: return std::pow(a, b);
    default: return apply_common(op, a, b, c);
  }
}

std::int64_t apply(Op op, std::int64_t a, std::int64_t b, std::int64_t c) {
  return apply_integer(op, a, b, c);
}

std::uint64_t apply(Op op, std::uint64_t a, std::uint64_t b, std::uint64_t c) {
  return apply_integer(op, a, b, c);
}

}  // namespace falconet::reference
