// Prefetching for the general depthwise kernel. The hardware prefetcher does not follow its walk
// down a block of columns.
#pragma once

#include "backends/cpu/kernels/conv/kernels.h"
#include "backends/cpu/kernels/padding.h"

namespace falconet::cpu {

/// Whether this vector of channels should prefetch. One in each cache line does.
template <typename T>
FALCONET_INLINE inline bool should_prefetch(const DepthwiseJob<T>& job, Index channel) {
  return job.prefetches && channel * Index{sizeof(T)} % 64 == 0;
}

/// Prefetches for line `y` of the block of columns after `pixels`: its new inputs, and its outputs.
template <typename T>
FALCONET_INLINE inline void prefetch_next_columns(const DepthwiseJob<T>& job, Index y, Range pixels,
                                                  Index channel) {
  const auto& [input, vertical, horizontal, lines, width, channels] = job.window;
  const auto prefetch = [](const T* pixel, Index stride, Index count) FALCONET_INLINE {
    for (; count > 0; --count, pixel += stride) __builtin_prefetch(pixel, 0, 2);
  };
  const auto smaller = [](Index a, Index b) FALCONET_INLINE { return a < b ? a : b; };
  const Index bottom = window_start(vertical, y) + vertical.taps - 1;
  const Index first = window_start(horizontal, pixels.end - 1) + horizontal.taps;
  for (Index line = 0; line < smaller(vertical.stride, vertical.taps); ++line) {
    prefetch(
        input.data + (bottom - line) * input.line_stride + first * input.pixel_stride + channel,
        input.pixel_stride,
        smaller(pixels.size() * smaller(horizontal.stride, horizontal.taps),
                horizontal.input_size - first));
  }
  const Image<T>& output = job.epilogue.output;
  prefetch(output.data + y * output.line_stride + pixels.end * output.pixel_stride + channel,
           output.pixel_stride, smaller(pixels.size(), width - pixels.end));
}

}  // namespace falconet::cpu
