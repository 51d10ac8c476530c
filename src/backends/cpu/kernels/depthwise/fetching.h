// Fetching ahead for the depthwise windows. The processor does not foresee a walk down strips.
#pragma once

#include "backends/cpu/kernels/lane_loops.h"

namespace falconet::cpu {

/// Whether a vector of channels should fetch ahead. One in each cache line does.
FALCONET_INLINE inline bool fetches_ahead(const DepthwiseJob& job, Index channel) {
  return job.is_cold && channel % max_lanes == 0;
}

/// For line `y` of the strip after `pixels`: the inputs that it brings in, and its results' places.
FALCONET_INLINE inline void fetch_next_strip(const DepthwiseJob& job, Index y, Range pixels,
                                             Index channel) {
  const auto& [input, down, across, lines, width, channels] = job.window;
  const auto fetch = [](const float* pixel, Index stride, Index count) FALCONET_INLINE {
    for (; count > 0; --count, pixel += stride) __builtin_prefetch(pixel, 0, 2);
  };
  const auto smaller = [](Index a, Index b) FALCONET_INLINE { return a < b ? a : b; };
  const Index bottom = window_start(down, y) + down.taps - 1;
  const Index first = window_start(across, pixels.end - 1) + across.taps;
  for (Index line = 0; line < smaller(down.stride, down.taps); ++line) {
    fetch(input.data + (bottom - line) * input.line_stride + first * input.pixel_stride + channel,
          input.pixel_stride,
          smaller(pixels.size() * smaller(across.stride, across.taps), across.input_size - first));
  }
  const Image<float>& output = job.finish.output;
  fetch(output.data + y * output.line_stride + pixels.end * output.pixel_stride + channel,
        output.pixel_stride, smaller(pixels.size(), width - pixels.end));
}

}  // namespace falconet::cpu
