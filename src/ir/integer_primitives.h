// The primitives of quantized models. Lowering emits IntegerMatMul, and those of dynamic
// quantization. The pass `compute_in_integers` finds the rest in dequantize-compute-quantize
// patterns, for a back end that supports them.
//
// Activations are uint8; signed ones are shifted by 128. Each result is defined to the bit: sums
// wrap in int32, and every float operation below is rounded to float32 by itself.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "ir/expression.h"
#include "ir/window.h"

namespace falconet {

inline constexpr int byte_values = 256;
inline constexpr int largest_byte = 255;
/// What turns a signed byte into the unsigned one of the same rank.
inline constexpr int sign_shift = 128;

/// The end of requantization: rounds a scaled value, adds the zero point and clamps it to a byte.
struct Rounding {
  int zero_point = 0;
  int lowest = 0;
  int highest = largest_byte;

  /// Ties go to even, and NaN to `lowest`.
  std::uint8_t operator()(float steps) const {
    const float shifted = std::nearbyint(steps) + static_cast<float>(zero_point);
    return static_cast<std::uint8_t>(
        std::fmin(std::fmax(shifted, static_cast<float>(lowest)), static_cast<float>(highest)));
  }
  bool operator==(const Rounding&) const = default;
};

/// Inputs: x in float32, then a scale and a zero point, both float32 scalars. Rounds `x / scale`.
struct Quantize {
  static constexpr std::string_view name = "Quantize";
  int lowest = 0;
  int highest = largest_byte;
  bool operator==(const Quantize&) const = default;
};

/// Gives the scale and the zero point, in float32 [2], with which bytes span zero and all the
/// elements of a float32 input. It is the first half of dynamic quantization.
struct ChooseQuantization {
  static constexpr std::string_view name = "ChooseQuantization";

  /// The bounds include zero. Both are NaN if any element is.
  static std::array<float, 2> for_range(float lowest, float highest) {
    const float range = highest - lowest;
    const float scale = range == 0 ? 1 : range / largest_byte;
    return {scale, static_cast<float>(Rounding{}(-lowest / scale))};
  }
  bool operator==(const ChooseQuantization&) const = default;
};

/// Replaces each byte, signed or not, with its entry of a table.
struct Lookup {
  static constexpr std::string_view name = "Lookup";
  std::vector<std::uint8_t> table;
  bool operator==(const Lookup&) const = default;
};

/// Adds or multiplies two equally shaped inputs, each `(byte - zero point) * scale` steps.
struct CombineBytes {
  static constexpr std::string_view name = "CombineBytes";
  Op op = Op::add;
  std::array<int, 2> zero_points{};
  std::array<float, 2> scales{};
  Rounding rounding{};

  /// A sum is `a * scales[0] + b * scales[1] + shift()`. A product is that of the centred bytes,
  /// times that of the scales.
  float shift() const {
    return static_cast<float>(-zero_points[0] * double{scales[0]} -
                              zero_points[1] * double{scales[1]});
  }
  bool operator==(const CombineBytes&) const = default;
};

/// The inputs of IntegerConv and IntegerMatMul, by number. Their sums are over
/// `(x - zero_point) * (weights - weight_zero_points)`.
namespace integer_input {
inline constexpr std::size_t x = 0;
inline constexpr std::size_t weights = 1;  ///< A constant of int8 or uint8.
inline constexpr std::size_t bias = 2;     ///< Float32 [M], like the next two.
inline constexpr std::size_t scale = 3;
inline constexpr std::size_t weight_zero_points = 4;  ///< A constant.
inline constexpr std::size_t zero_point = 5;          ///< A float32 scalar.
inline constexpr std::size_t residual = 6;            ///< Only if the epilogue combines.
}  // namespace integer_input

/// Requantization, and what is fused after it.
///
/// An output of int32 is the sum, and one of float32 `sum * scale + bias`. For one of bytes that
/// is rounded, looked up and combined with the residual, where the last two may be missing.
struct IntegerEpilogue {
  Rounding rounding{};
  Lookup lookup{};
  std::optional<CombineBytes> combine{};
  bool operator==(const IntegerEpilogue&) const = default;
};

/// Shaped as Conv. Padding counts as the zero point.
struct IntegerConv {
  static constexpr std::string_view name = "IntegerConv";
  Window window{};
  Index groups = 1;
  bool transposed = false;
  IntegerEpilogue epilogue{};
  bool operator==(const IntegerConv&) const = default;
};

/// Shaped as a MatMul whose right side is one matrix.
struct IntegerMatMul {
  static constexpr std::string_view name = "IntegerMatMul";
  IntegerEpilogue epilogue{};
  bool operator==(const IntegerMatMul&) const = default;
};

/// Input [N,C,H,W]. Rounds the window's sum of `byte - zero_point`, times `scale / count`.
struct IntegerAverage {
  static constexpr std::string_view name = "IntegerAverage";
  Window window{};
  bool counts_padding = false;
  int zero_point = 0;
  float scale = 1;
  Rounding rounding{};
  bool operator==(const IntegerAverage&) const = default;
};

/// Blends `byte - zero_point` along the first axis and then the second, tap by tap, and rounds the
/// result. Every axis has weights.
struct IntegerResample {
  static constexpr std::string_view name = "IntegerResample";
  std::vector<ResampleAxis> axes;
  int zero_point = 0;
  Rounding rounding{};
  bool operator==(const IntegerResample&) const = default;
};

}  // namespace falconet
