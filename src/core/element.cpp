#include "core/element.h"

#include <algorithm>

namespace falconet {
namespace {

// Rounds to a 16-bit float with the given fraction width, in integers so that neither the rounding
// mode nor flushing of subnormals has a say.
std::uint16_t narrow(double value, int fraction_bits) {
  constexpr int double_fraction_bits = 52;
  constexpr int double_bias = 1023;
  const auto bits = std::bit_cast<std::uint64_t>(value);
  const std::uint64_t sign = bits >> 48U & 0x8000U;
  const int bias = (1 << (14 - fraction_bits)) - 1;
  const std::uint64_t infinity = 0x7FFFU >> fraction_bits << fraction_bits;
  if (std::isnan(value)) {
    const std::uint64_t quiet = 1U << (fraction_bits - 1);
    const std::uint64_t payload = bits >> (double_fraction_bits - fraction_bits) & (quiet - 1);
    return static_cast<std::uint16_t>(sign | infinity | quiet | payload);
  }

  const int exponent = static_cast<int>(bits >> double_fraction_bits & 0x7FFU) - double_bias + bias;
  const int dropped = double_fraction_bits - fraction_bits + std::max(0, 1 - exponent);
  if (dropped > double_fraction_bits + 1) return static_cast<std::uint16_t>(sign);

  constexpr std::uint64_t hidden_bit = 1ULL << double_fraction_bits;
  const std::uint64_t significand = (bits & (hidden_bit - 1)) | hidden_bit;
  const std::uint64_t odd = significand >> dropped & 1U;
  const std::uint64_t rounded = (significand + (1ULL << (dropped - 1)) - 1 + odd) >> dropped;
  // The hidden bit, and any carry out of the fraction, add themselves to the exponent.
  const auto magnitude =
      (static_cast<std::uint64_t>(std::max(exponent, 1) - 1) << fraction_bits) + rounded;
  return static_cast<std::uint16_t>(sign | std::min(magnitude, infinity));
}

}  // namespace

float to_float(Float16 value) {
  const std::uint32_t sign = (value.bits & 0x8000U) << 16U;
  const std::uint32_t magnitude = value.bits & 0x7FFFU;
  std::uint32_t bits = (magnitude << 13U) + ((127U - 15U) << 23U);
  if (magnitude >= 0x7C00U) bits |= 0x7F800000U;
  if (magnitude < 0x0400U) {
    bits = std::bit_cast<std::uint32_t>(static_cast<float>(magnitude) * 0x1p-24F);
  }
  return std::bit_cast<float>(sign | bits);
}

Float16 to_float16(double value) {
  return {narrow(value, 10)};
}

BFloat16 to_bfloat16(double value) {
  return {narrow(value, 7)};
}

std::pair<double, double> integer_limits(DType dtype) {
  const double count = std::ldexp(1.0, static_cast<int>(8 * size_of(dtype)));
  const double lowest = is_signed_integer(dtype) ? -count / 2 : 0;
  return {lowest, lowest + count - 1};
}

}  // namespace falconet
