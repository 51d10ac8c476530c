// Pooling and resizing of one plane, with vectors along its lines. Both go down first, and then
// across.
#include "backends/cpu/kernels/entry.h"
#include "backends/cpu/kernels/padding.h"
#include "backends/cpu/kernels/reduce/reducers.h"
#include "backends/cpu/kernels/sampling/kernels.h"

namespace falconet::cpu::FALCONET_ISA {
namespace {

// Reduces `taps` arrays that lie `step` apart. The target may be the first of them.
template <typename Reducer>
void reduce_arrays(const float* source, Index taps, Index step, Index length, float* target) {
  for_each_vector<L>(length, [&](Index i, auto access) FALCONET_INLINE {
    Vector total = access.load(source + i);
    for (Index tap = 1; tap < taps; ++tap) {
      total = Reducer::combine(total, access.load(source + i + tap * step));
    }
    access.store(total, target + i);
  });
}

// Where windows lie close, reducing one at every pixel is quicker than picking them out.
template <typename Reducer>
void reduce_across(float* line, const SpatialAxis axis, Index width, float* output) {
  if (axis.stride == 1)
    return reduce_arrays<Reducer>(line, axis.taps, axis.dilation, width, output);
  const bool are_close = axis.stride <= max_lanes || axis.dilation > 1;
  if (are_close) {
    reduce_arrays<Reducer>(line, axis.taps, axis.dilation, (width - 1) * axis.stride + 1, line);
    Index x = 0;
#ifndef FALCONET_PORTABLE
    for (; axis.stride == 2 && x + lanes < width; x += lanes) {
      L::store(hn::ConcatEven(tag, L::load(line + 2 * x + lanes), L::load(line + 2 * x)),
               output + x);
    }
#endif
    for (; x < width; ++x) output[x] = line[x * axis.stride];
    return;
  }
  for (Index x = 0; x < width; ++x) {
    output[x] = hn::GetLane(reduce_values<Reducer>(line + x * axis.stride, axis.taps));
  }
}

template <typename Reducer>
void pool_plane(const PlanePoolJob& job) {
  const auto& [input, vertical, horizontal, lines, width, channels] = job.pool.window;
  const Index length = window_start(horizontal, width - 1) + horizontal.pad +
                       (horizontal.taps - 1) * horizontal.dilation + 1;
  for (Index y = lines.begin; y < lines.end; ++y) {
    const Range taps = taps_inside(vertical, y);
    const Index first = HWY_MIN(HWY_MAX(horizontal.pad, 0), length);
    const Index end = taps.size() > 0
                          ? HWY_MAX(HWY_MIN(horizontal.pad + horizontal.input_size, length), first)
                          : first;
    for (Index x = 0; x < first; ++x) job.line[x] = Reducer::identity;
    for (Index x = end; x < length; ++x) job.line[x] = Reducer::identity;
    const Index top = window_start(vertical, y) + taps.begin * vertical.dilation;
    reduce_arrays<Reducer>(input.data + top * input.line_stride + (first - horizontal.pad),
                           taps.size(), vertical.dilation * input.line_stride, end - first,
                           job.line + first);
    float* output = job.pool.output.data + y * job.pool.output.line_stride;
    reduce_across<Reducer>(job.line, horizontal, width, output);
    if constexpr (std::is_same_v<Reducer, Sum>) {
      const Vector counted =
          L::splat(static_cast<float>(taps_within(vertical, y, job.pool.counted_lines).size()));
      for_each_vector<L>(width, [&](Index x, auto access) FALCONET_INLINE {
        const Vector count = hn::Mul(counted, access.load(job.counts + x));
        access.store(hn::Div(access.load(output + x), L::at_least(count, L::splat(1))), output + x);
      });
    }
  }
}

// The tables are padded with zero weights, which would not hide a NaN.
void blend_down(const PlaneResampleJob job) {
  const Taps taps = job.vertical;
  for_each_vector<L>(job.inputs, [&](Index i, auto access) FALCONET_INLINE {
    Vector sum = hn::Zero(tag);
    for (Index tap = 0; tap < taps.count; ++tap) {
      const Vector value = access.load(job.input + taps.offsets[tap] + i);
      if (taps.weights == nullptr) {
        sum = value;
      } else if (taps.weights[tap] != 0) {
        sum = hn::MulAdd(value, L::splat(taps.weights[tap]), sum);
      }
    }
    L::store(sum, job.line + i);
  });
}

// `pick(pixels)` gives the line's values at a vector of pixels.
template <typename Pick>
HWY_INLINE void blend_across(const PlaneResampleJob job, Pick pick) {
  const Index pitch = round_up(job.outputs, max_lanes);
  for_each_vector<L>(job.outputs, [&](Index x, auto access) FALCONET_INLINE {
    Vector sum = job.weights == nullptr ? pick(job.pixels + x) : hn::Zero(tag);
    for (Index entry = x; job.weights != nullptr && entry < job.taps * pitch; entry += pitch) {
      const Vector weight = L::load(job.weights + entry);
      sum = hn::MulAdd(hn::IfThenZeroElse(hn::Eq(weight, hn::Zero(tag)), pick(job.pixels + entry)),
                       weight, sum);
    }
    access.store(sum, job.output + x);
  });
}

void resample_plane(const PlaneResampleJob& job) {
  const hn::RebindToSigned<Tag> numbers;
  blend_down(job);
  if (!job.enlarges) {
    return blend_across(job, [&, line = job.line](const std::int32_t* pixels) FALCONET_INLINE {
      return hn::GatherIndex(tag, line, hn::LoadU(numbers, pixels));
    });
  }
  blend_across(job, [&, line = job.line](const std::int32_t* pixels) FALCONET_INLINE {
    const auto places = hn::Sub(hn::LoadU(numbers, pixels), hn::Set(numbers, *pixels));
    return hn::TableLookupLanes(L::load(line + *pixels), hn::IndicesFromVec(tag, places));
  });
}

}  // namespace

extern constinit const KernelTable planes_kernels = {
    entry<kernel::max_pool_plane, pool_plane<Maximum>>(),
    entry<kernel::average_pool_plane, pool_plane<Sum>>(),
    entry<kernel::resample_plane, resample_plane>(),
};

}  // namespace falconet::cpu::FALCONET_ISA
