// Pooling with vectors across the channels.
#pragma once

#include <algorithm>

#include "backends/cpu/kernels/padding.h"
#include "backends/cpu/kernels/sampling/kernels.h"
#include "backends/cpu/kernels/simd/loops.h"

namespace falconet::cpu {

/// `Reducer` has a float `identity`, and `combine` for two vectors. If it has `divide`, the pool
/// averages.
template <typename L, typename Reducer>
class ChannelPool {
 public:
  using Element = typename L::Element;

  static void run(const PoolJob<Element>& original) {
    const PoolJob<Element> job = original;
    const auto& [input, vertical, horizontal, lines, width, channels] = job.window;
    const bool is_small_square =
        vertical.taps == horizontal.taps && (vertical.taps == 2 || vertical.taps == 3);
    const auto pool_inner = vertical.taps == 2 ? pool_inner_pixels<2> : pool_inner_pixels<3>;
    const Index last_inner = divide_down(
        horizontal.input_size - 1 + horizontal.pad - (horizontal.taps - 1) * horizontal.dilation,
        horizontal.stride);
    for (Index y = lines.begin; y < lines.end; ++y) {
      const Range tap_lines = taps_inside(vertical, y);
      const Index top = window_start(vertical, y) + tap_lines.begin * vertical.dilation;
      const Index counted_lines = taps_within(vertical, y, job.counted_lines).size();
      for (Index x = 0; x < width; ++x) {
        const Range taps = taps_inside(horizontal, x);
        const Index left = window_start(horizontal, x) + taps.begin * horizontal.dilation;
        const Patch patch{input.data + top * input.line_stride + left * input.pixel_stride,
                          tap_lines.size(), taps.size(), vertical.dilation * input.line_stride,
                          horizontal.dilation * input.pixel_stride};
        Element* output =
            job.output.data + y * job.output.line_stride + x * job.output.pixel_stride;
        if (is_small_square && patch.lines == vertical.taps && patch.pixels == horizontal.taps) {
          const Index count = std::min(last_inner, width - 1) - x + 1;
          pool_inner(patch, horizontal.stride * input.pixel_stride,
                     {output, job.output.pixel_stride}, {count, channels});
          x += count - 1;
          continue;
        }
        const Index counted =
            averages ? counted_lines * taps_within(horizontal, x, job.counted_pixels).size() : 0;
        pool_pixel(patch, channels, static_cast<float>(std::max<Index>(counted, 1)), output);
      }
    }
  }

 private:
  using Vector = typename L::Vector;

  static constexpr bool averages = requires(Vector total) { Reducer::divide(total, total); };

  // The taps of one output pixel that lie inside the input.
  struct Patch {
    const Element* first;
    Index lines;
    Index pixels;
    Index line_step;
    Index pixel_step;
  };

  // A `Side` of zero stands for the patch's own size. An average really divides, since multiplying
  // by the reciprocal can leave the average of equal values just below them.
  template <int Side = 0>
  FALCONET_INLINE static void pool_pixel(const Patch& patch, Index channels, float divisor,
                                         Element* output) {
    for_each_vector_group<L>(channels, [&](Index channel, auto vectors,
                                           auto access) FALCONET_INLINE {
      constexpr int count = vectors;
      Vector totals[count];
      FALCONET_UNROLL
      for (int v = 0; v < count; ++v) totals[v] = L::splat(Reducer::identity);
      const auto take = [&](Index y, Index x) FALCONET_INLINE {
        const Element* source = patch.first + y * patch.line_step + x * patch.pixel_step + channel;
        FALCONET_UNROLL
        for (int v = 0; v < count; ++v) {
          totals[v] = Reducer::combine(totals[v], access.load(source + v * L::count));
        }
      };
      if constexpr (Side > 0) {
        FALCONET_UNROLL
        for (int tap = 0; tap < Side * Side; ++tap) take(tap / Side, tap % Side);
      } else {
        for (Index y = 0; y < patch.lines; ++y) {
          for (Index x = 0; x < patch.pixels; ++x) take(y, x);
        }
      }
      FALCONET_UNROLL
      for (int v = 0; v < count; ++v) {
        if constexpr (averages) totals[v] = Reducer::divide(totals[v], L::splat(divisor));
        access.store(totals[v], output + channel + v * L::count);
      }
    });
  }

  // Some pixels of a line whose square windows lie wholly inside the input.
  template <int Side>
  __attribute__((noinline)) static void pool_inner_pixels(Patch patch, Index patch_step,
                                                          Matrix<Element> output, Block block) {
    for (Index pixel = 0; pixel < block.rows; ++pixel, patch.first += patch_step) {
      pool_pixel<Side>(patch, block.columns, Side * Side, output.data + pixel * output.stride);
    }
  }
};

}  // namespace falconet::cpu
