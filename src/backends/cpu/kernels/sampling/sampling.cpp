// Pooling and resizing, with vectors across the channels.
#include "backends/cpu/kernels/entry.h"
#include "backends/cpu/kernels/reduce/reducers.h"
#include "backends/cpu/kernels/sampling/pool.h"

namespace falconet::cpu::FALCONET_ISA {
namespace {

struct Average : Sum {
  static Vector divide(Vector total, Vector count) { return hn::Div(total, count); }
};

// A count of zero stands for the job's own, so that bilinear resizing gets loops of fixed length.
template <int FixedTaps>
void blend(const ResampleJob& original) {
  const ResampleJob job = original;
  const Index lines = FixedTaps > 0 ? FixedTaps : job.vertical.count;
  const Index taps = FixedTaps > 0 ? FixedTaps : job.horizontal.count;
  for (Index pixel = 0; pixel < job.block.rows; ++pixel) {
    const auto for_each_tap = [&](auto body) FALCONET_INLINE {
      for (Index y = 0; y < lines; ++y) {
        for (Index tap = pixel * taps; tap < (pixel + 1) * taps; ++tap) {
          const float weight = job.vertical.weights[y] * job.horizontal.weights[tap];
          // The tables are padded with zero weights, which would not hide a NaN.
          if (weight != 0)
            body(job.input + job.vertical.offsets[y] + job.horizontal.offsets[tap], weight);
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
    for_each_vector_group<L>(
        job.block.columns, [&](Index channel, auto vectors, auto access) FALCONET_INLINE {
          constexpr int count = vectors;
          Vector sums[count];
          FALCONET_UNROLL
          for (int v = 0; v < count; ++v) sums[v] = hn::Zero(tag);
          for_each_tap([&](const float* source, float weight) FALCONET_INLINE {
            FALCONET_UNROLL
            for (int v = 0; v < count; ++v) {
              sums[v] = L::multiply_add(access.load(source + channel + v * lanes), L::splat(weight),
                                        sums[v]);
            }
          });
          FALCONET_UNROLL
          for (int v = 0; v < count; ++v) {
            access.store(sums[v], output + channel + v * lanes);
          }
        });
  }
}

void nearest(const ResampleJob& original) {
  const ResampleJob job = original;
  const float* line = job.input + job.vertical.offsets[0];
  for (Index pixel = 0; pixel < job.block.rows; ++pixel) {
    const float* source = line + job.horizontal.offsets[pixel];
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

void resample(const ResampleJob& job) {
  if (job.horizontal.weights == nullptr) return nearest(job);
  if (job.vertical.count == 2 && job.horizontal.count == 2) return blend<2>(job);
  blend<0>(job);
}

}  // namespace

extern constinit const KernelTable sampling_kernels = {
    entry<kernel::max_pool<float>, ChannelPool<L, Maximum>::run>(),
    entry<kernel::average_pool<float>, ChannelPool<L, Average>::run>(),
    entry<kernel::resample, resample>(),
};

}  // namespace falconet::cpu::FALCONET_ISA
