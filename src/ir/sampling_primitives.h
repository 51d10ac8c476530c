// The primitives that read an image at positions which are data. ir/primitive.h lists them with the
// others.
#pragma once

#include <cstdint>
#include <string_view>

#include "core/arithmetic.h"

namespace falconet {

enum class SampleFilter : std::uint8_t { nearest, linear, cubic };

/// What lies outside the image. A cubic's taps meet it one by one, and the other filters' points as
/// a whole.
enum class SampleBorder : std::uint8_t {
  zeros,
  edge,
  reflect_at_edges,    ///< The mirrors stand on the outer pixels' far edges,
  reflect_at_centres,  ///< or on their centres.
};

/// The `a` of Keys' cubic.
inline constexpr float cubic_coefficient = -0.75F;

inline constexpr int max_sampled_axes = 3;

/// Interpolates an image at points. Inputs: x [N,C,...], and for each of its spatial axes the
/// points' positions [N,P], in pixels and in x's type. Output: [N,C,P].
struct Sample {
  static constexpr std::string_view name = "Sample";
  SampleFilter filter = SampleFilter::linear;
  SampleBorder border = SampleBorder::zeros;

  /// Along one axis.
  constexpr Index taps() const { return Index{1} << static_cast<int>(filter); }
  bool operator==(const Sample&) const = default;
};

enum class RegionSampling : std::uint8_t {
  average,  ///< Of a grid of bilinear samples.
  maximum,  ///< Of the weighted corners of those samples.
  pixels,   ///< The maximum of the pixels that a bin touches, or zero.
};

/// Inputs: x [N,C,H,W], regions [R,4] as left, top, width and height in pixels, and each one's
/// sample [R]. Cuts each region into bins. Output: [R,C,rows,columns].
///
/// It is no Sample, because how many points a bin has depends on the data.
struct RegionPool {
  static constexpr std::string_view name = "RegionPool";
  RegionSampling sampling = RegionSampling::average;
  Index grid = 0;  ///< Samples along a bin's side. Zero means one for each pixel.
  bool operator==(const RegionPool&) const = default;
};

}  // namespace falconet
