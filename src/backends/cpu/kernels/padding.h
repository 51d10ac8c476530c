// Finds which taps of a sliding window read the input, and which read padding.
#pragma once

#include "backends/cpu/kernels/simd/loops.h"

namespace falconet::cpu {

/// The taps of an output that read inside [bounds.begin, bounds.end). It may be empty.
FALCONET_INLINE inline Range taps_within(const SpatialAxis& axis, Index output, Range bounds) {
  const Index first = output * axis.stride - axis.pad;
  const Index last = first + (axis.taps - 1) * axis.dilation;
  Range taps = {0, axis.taps};
  const auto steps = [&](Index distance) FALCONET_INLINE {
    return axis.dilation == 1 ? distance : (distance + axis.dilation - 1) / axis.dilation;
  };
  if (first < bounds.begin) taps.begin = steps(bounds.begin - first);
  if (last >= bounds.end) taps.end -= steps(last - bounds.end + 1);
  return taps.begin < taps.end ? taps : Range{};
}

FALCONET_INLINE inline Range taps_inside(const SpatialAxis& axis, Index output) {
  return taps_within(axis, output, {0, axis.input_size});
}

/// Where an output's tap 0 would read, as an index along the axis.
FALCONET_INLINE inline Index window_start(const SpatialAxis& axis, Index output) {
  return output * axis.stride - axis.pad;
}

/// A mask with a bit for each of `count` inputs, `spacing` apart from `first` on. A bit is set if
/// the input is not padding.
FALCONET_INLINE inline std::uint32_t mask_inside(const SpatialAxis& axis, Index first, Index count,
                                                 Index spacing = 1) {
  const Range inside = taps_inside({axis.input_size, count, 1, spacing}, first);
  return (1U << inside.end) - (1U << inside.begin);
}

}  // namespace falconet::cpu
