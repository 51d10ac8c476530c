// Sampling at points. Taps are found with vectors across the points.
#include "backends/cpu/kernels/entry.h"
#include "backends/cpu/kernels/sampling/point_kernels.h"
#include "backends/cpu/kernels/simd/vector_math.h"

namespace falconet::cpu::FALCONET_ISA {
namespace {

using OffsetTag = hn::RebindToSigned<Tag>;
using Offsets = hn::Vec<OffsetTag>;

constexpr OffsetTag offset_tag;

HWY_INLINE hn::Mask<OffsetTag> are_outside(Offsets offsets) {
  return hn::Eq(offsets, hn::Set(offset_tag, PointTaps::outside));
}

// Where positions come to lie, for the borders that repeat the image. NaN stays NaN.
HWY_INLINE Vector bring_inside(Vector position, float last, SampleBorder border) {
  const float first = border == SampleBorder::reflect_at_edges ? -0.5F : 0;
  const Vector period = L::splat(2 * (last - 2 * first));
  if (border > SampleBorder::edge && last > 2 * first) {
    const Vector shifted = hn::Sub(position, L::splat(first));
    const Vector rest = hn::NegMulAdd(hn::Round(hn::Div(shifted, period)), period, shifted);
    position = hn::Add(hn::Abs(rest), L::splat(first));
  }
  return bounded(position, 0, last);
}

// `past` is how far the points lie after the pixel before them.
HWY_INLINE Vector tap_weight(SampleFilter filter, Index tap, Vector past) {
  constexpr float a = cubic_coefficient;
  const Vector ahead = hn::Sub(L::splat(1), past);
  if (filter == SampleFilter::nearest) return L::splat(1);
  if (filter == SampleFilter::linear) return tap == 0 ? ahead : past;
  const Vector distance = tap < 2 ? past : ahead;
  return tap == 1 || tap == 2 ? polynomial(distance, 1, 0, -(a + 3), a + 2)
                              : polynomial(distance, 0, a, -2 * a, a);
}

// Replaces each of the `count` taps so far with one for each tap along a further axis.
void add_axis(const Sample sample, const FindTapsJob::Axis& axis, Vector position, PointTaps taps,
              Index count) {
  const auto last = static_cast<float>(axis.extent - 1);
  const bool has_zeros = sample.border == SampleBorder::zeros;
  const bool is_cubic = sample.filter == SampleFilter::cubic;
  if (!has_zeros && !is_cubic) position = bring_inside(position, last, sample.border);
  const Vector low =
      sample.filter == SampleFilter::nearest ? hn::Round(position) : hn::Floor(position);
  for (Index tap = sample.taps() - 1; tap >= 0; --tap) {
    const Vector pixel = hn::Add(low, L::splat(static_cast<float>(tap - (is_cubic ? 1 : 0))));
    const Vector inside = bring_inside(pixel, last, is_cubic ? sample.border : SampleBorder::edge);
    const auto is_missing = hn::RebindMask(offset_tag, hn::Not(hn::Eq(pixel, inside)));
    const Offsets whole = hn::ConvertTo(offset_tag, hn::IfThenZeroElse(hn::IsNaN(inside), inside));
    const Offsets step =
        hn::Mul(whole, hn::Set(offset_tag, static_cast<std::int32_t>(axis.stride)));
    const Vector weight = tap_weight(sample.filter, tap, hn::Sub(position, low));
    for (Index earlier = 0; earlier < count; ++earlier) {
      const Index from = earlier * listed_points;
      const Index to = from + tap * count * listed_points;
      const Offsets before = hn::LoadU(offset_tag, taps.offsets + from);
      const auto is_outside =
          has_zeros ? hn::Or(is_missing, are_outside(before)) : are_outside(before);
      hn::StoreU(hn::IfThenElse(is_outside, hn::Set(offset_tag, PointTaps::outside),
                                hn::Add(before, step)),
                 offset_tag, taps.offsets + to);
      L::store(hn::Mul(L::load(taps.weights + from), weight), taps.weights + to);
    }
  }
}

void find_taps(const FindTapsJob& job) {
  for_each_vector<L>(job.points, [&](Index point, auto access) FALCONET_INLINE {
    const PointTaps taps{job.taps.offsets + point, job.taps.weights + point};
    hn::StoreU(hn::Zero(offset_tag), offset_tag, taps.offsets);
    L::store(L::splat(1), taps.weights);
    for (Index axis = 0, count = 1; axis < job.axis_count; ++axis, count *= job.sample.taps()) {
      add_axis(job.sample, job.axes[axis], access.load(job.axes[axis].positions + point), taps,
               count);
    }
  });
}

template <bool TakesMaximum>
void blend_pixels(const PointBlendJob job) {
  for (Index point = 0; point < job.points; ++point) {
    float* output = job.output.data + point * job.output.stride;
    for_each_vector_group<L>(
        job.channels, [&](Index channel, auto vectors, auto access) FALCONET_INLINE {
          constexpr int count = vectors;
          Vector totals[count];
          FALCONET_UNROLL
          for (int v = 0; v < count; ++v) {
            totals[v] = job.continues ? access.load(output + channel + v * lanes)
                                      : L::splat(TakesMaximum ? -infinity : 0);
          }
          for (Index tap = point; tap < job.tap_count * listed_points; tap += listed_points) {
            if (job.taps.offsets[tap] == PointTaps::outside) continue;
            const float* source = job.input + job.taps.offsets[tap] + channel;
            const Vector weight = L::splat(job.taps.weights[tap]);
            FALCONET_UNROLL
            for (int v = 0; v < count; ++v) {
              const Vector value = access.load(source + v * lanes);
              const Vector term = hn::Mul(value, weight);
              totals[v] = TakesMaximum ? hn::IfThenElse(hn::Lt(totals[v], term), term, totals[v])
                                       : hn::MulAdd(value, weight, totals[v]);
            }
          }
          FALCONET_UNROLL
          for (int v = 0; v < count; ++v) access.store(totals[v], output + channel + v * lanes);
        });
  }
}

void blend_channels(const PointBlendJob& job) {
  job.takes_maximum ? blend_pixels<true>(job) : blend_pixels<false>(job);
}

void blend_points(const PointBlendJob& job) {
  for (Index channel = 0; channel < job.channels; ++channel) {
    const float* plane = job.input + channel * job.channel_stride;
    for_each_vector<L>(job.points, [&](Index point, auto access) FALCONET_INLINE {
      Vector total = hn::Zero(tag);
      for (Index tap = point; tap < job.tap_count * listed_points; tap += listed_points) {
        const Offsets offsets = hn::LoadU(offset_tag, job.taps.offsets + tap);
        const auto is_outside = are_outside(offsets);
        const Vector values = hn::GatherIndex(tag, plane, hn::IfThenZeroElse(is_outside, offsets));
        total = hn::IfThenElse(hn::RebindMask(tag, is_outside), total,
                               hn::MulAdd(values, L::load(job.taps.weights + tap), total));
      }
      access.store(total, job.output.data + channel * job.output.stride + point);
    });
  }
}

}  // namespace

extern constinit const KernelTable points_kernels = {
    entry<kernel::find_taps, find_taps>(),
    entry<kernel::blend_channels, blend_channels>(),
    entry<kernel::blend_points, blend_points>(),
};

}  // namespace falconet::cpu::FALCONET_ISA
