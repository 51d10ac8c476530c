// Pooling and resizing, with vectors across the channels.
#include "backends/cpu/kernels/vector_math.h"
#include "backends/cpu/kernels/vectors.h"

namespace falconet::cpu::FALCONET_ISA {
namespace {

// Calls `body(channel, vectors, access)` on runs of four vectors, then on single ones.
template <typename Body>
HWY_INLINE void for_each_channel_group(Index channels, Body body) {
  constexpr int group = 4;
  Index channel = 0;
  for (; channel + group * lanes <= channels; channel += group * lanes) {
    body(channel, std::integral_constant<int, group>{}, AllLanes<L>{});
  }
  for_each_vector<L>(channels - channel, [&](Index offset, auto access) FALCONET_INLINE {
    body(channel + offset, std::integral_constant<int, 1>{}, access);
  });
}

// The taps of one output pixel that lie inside the input.
struct Patch {
  const float* first;
  Index lines;
  Index pixels;
  Index line_step;
  Index pixel_step;
};

template <bool Averages>
HWY_INLINE void pool_pixel(const Patch& patch, Index channels, float scale, float* output) {
  for_each_channel_group(channels, [&](Index channel, auto vectors, auto access) FALCONET_INLINE {
    constexpr int count = vectors;
    Vector totals[count];
    FALCONET_UNROLL
    for (int v = 0; v < count; ++v) totals[v] = L::splat(Averages ? 0 : -infinity);
    for (Index y = 0; y < patch.lines; ++y) {
      for (Index x = 0; x < patch.pixels; ++x) {
        const float* source = patch.first + y * patch.line_step + x * patch.pixel_step + channel;
        FALCONET_UNROLL
        for (int v = 0; v < count; ++v) {
          const Vector value = access.load(source + v * lanes);
          totals[v] = Averages ? hn::Add(totals[v], value) : L::at_least(totals[v], value);
        }
      }
    }
    FALCONET_UNROLL
    for (int v = 0; v < count; ++v) {
      access.store(Averages ? hn::Mul(totals[v], L::splat(scale)) : totals[v],
                   output + channel + v * lanes);
    }
  });
}

template <bool Averages>
void pool(const PoolJob job) {
  const auto& [input, down, across, lines, width, channels] = job.window;
  for (Index y = lines.begin; y < lines.end; ++y) {
    const Range tap_lines = taps_inside(down, y);
    const Index top = window_start(down, y) + tap_lines.begin * down.dilation;
    const Index counted_lines = taps_within(down, y, job.counted_lines).size();
    for (Index x = 0; x < width; ++x) {
      const Range taps = taps_inside(across, x);
      const Index left = window_start(across, x) + taps.begin * across.dilation;
      const Patch patch{input.data + top * input.line_stride + left * input.pixel_stride,
                        tap_lines.size(), taps.size(), down.dilation * input.line_stride,
                        across.dilation * input.pixel_stride};
      const Index counted =
          Averages ? counted_lines * taps_within(across, x, job.counted_pixels).size() : 0;
      pool_pixel<Averages>(
          patch, channels, counted > 0 ? 1 / static_cast<float>(counted) : 0,
          job.output.data + y * job.output.line_stride + x * job.output.pixel_stride);
    }
  }
}

// A count of zero stands for the job's own, so that bilinear resizing gets loops of fixed length.
template <int FixedTaps>
void blend(const ResampleJob job) {
  const Index lines = FixedTaps > 0 ? FixedTaps : job.down.count;
  const Index taps = FixedTaps > 0 ? FixedTaps : job.across.count;
  for (Index pixel = 0; pixel < job.block.rows; ++pixel) {
    const auto for_each_tap = [&](auto body) FALCONET_INLINE {
      for (Index y = 0; y < lines; ++y) {
        for (Index tap = pixel * taps; tap < (pixel + 1) * taps; ++tap) {
          body(job.input + job.down.offsets[y] + job.across.offsets[tap],
               job.down.weights[y] * job.across.weights[tap]);
        }
      }
    };
    float* output = job.output.data + pixel * job.output.stride;
    if (job.block.columns == 1) {
      float sum = 0;
      for_each_tap([&](const float* source, float weight)
                       FALCONET_INLINE { sum += *source * weight; });
      *output = sum;
      continue;
    }
    for_each_channel_group(
        job.block.columns, [&](Index channel, auto vectors, auto access) FALCONET_INLINE {
          constexpr int count = vectors;
          Vector sums[count];
          FALCONET_UNROLL
          for (int v = 0; v < count; ++v) sums[v] = hn::Zero(tag);
          for_each_tap([&](const float* source, float weight) FALCONET_INLINE {
            FALCONET_UNROLL
            for (int v = 0; v < count; ++v) {
              sums[v] =
                  hn::MulAdd(access.load(source + channel + v * lanes), L::splat(weight), sums[v]);
            }
          });
          FALCONET_UNROLL
          for (int v = 0; v < count; ++v) {
            access.store(sums[v], output + channel + v * lanes);
          }
        });
  }
}

void pick(const ResampleJob job) {
  const float* line = job.input + job.down.offsets[0];
  for (Index pixel = 0; pixel < job.block.rows; ++pixel) {
    const float* source = line + job.across.offsets[pixel];
    float* output = job.output.data + pixel * job.output.stride;
    if (job.block.columns == 1) {
      *output = *source;
      continue;
    }
    for_each_vector<L>(job.block.columns, [&](Index channel, auto access) FALCONET_INLINE {
      access.store(access.load(source + channel), output + channel);
    });
  }
}

}  // namespace

void max_pool(const PoolJob& job) {
  pool<false>(job);
}

void average_pool(const PoolJob& job) {
  pool<true>(job);
}

void resample(const ResampleJob& job) {
  if (job.across.weights == nullptr) return pick(job);
  if (job.down.count == 2 && job.across.count == 2) return blend<2>(job);
  blend<0>(job);
}

}  // namespace falconet::cpu::FALCONET_ISA
