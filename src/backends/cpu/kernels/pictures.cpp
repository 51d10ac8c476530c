// The passes that sample a row of a picture.
#include "backends/cpu/kernels/typed_lanes.h"
#include "backends/cpu/kernels/vectors.h"

namespace falconet::cpu::FALCONET_ISA {
namespace {

HWY_INLINE Index whole_granules(Index count) {
  return (count + picture_granule - 1) / picture_granule * picture_granule;
}

// The taps around `position`, in a window from pixel `first` to pixel `last`. Gives the sum of
// their weights.
HWY_INLINE Vector store_taps(Vector position, bool is_nearest, float first, float last,
                             const WarpTaps& taps, Index at) {
  const Vector start = is_nearest ? position : hn::Sub(position, L::splat(0.5F));
  const Vector before = hn::Floor(start);
  const Vector share = is_nearest ? hn::Zero(tag) : hn::Sub(start, before);
  const Vector pixels[] = {before, hn::Add(before, L::splat(1))};
  Vector weights[] = {hn::Sub(L::splat(1), share), share};
  FALCONET_UNROLL
  for (std::size_t tap = 0; tap < 2; ++tap) {
    const Vector inside = bounded(pixels[tap], first, last);
    hn::StoreU(hn::ConvertTo(whole_tag, inside), whole_tag, taps.pixels[tap] + at);
    weights[tap] = hn::IfThenElseZero(hn::Eq(inside, pixels[tap]), weights[tap]);
    L::store(weights[tap], taps.weights[tap] + at);
  }
  return hn::Add(weights[0], weights[1]);
}

HWY_INLINE Vector load_level(const TapChannel& channel, Index at) {
  const hn::RebindToUnsigned<Tag> bits;
  const Wholes shifts =
      hn::Add(hn::LoadU(whole_tag, channel.shifts + at), hn::Set(whole_tag, channel.extra_shift));
  const auto word = hn::BitCast(bits, hn::LoadU(whole_tag, channel.words + at));
  const Wholes moved = hn::BitCast(whole_tag, word >> hn::BitCast(bits, shifts));
  return hn::ConvertTo(tag, hn::And(moved, hn::Set(whole_tag, 0xFF)));
}

HWY_INLINE void decode_yuv(const YuvDecoding& yuv, Vector (&levels)[3]) {
  const Vector above_floor = hn::Max(hn::Sub(levels[0], L::splat(yuv.luma_floor)), hn::Zero(tag));
  const Vector luma = hn::Mul(above_floor, L::splat(yuv.luma_gain));
  const Vector u = hn::Sub(levels[1], L::splat(128));
  const Vector v = hn::Sub(levels[2], L::splat(128));
  levels[0] = hn::MulAdd(v, L::splat(yuv.red_v), luma);
  levels[1] = hn::MulAdd(u, L::splat(yuv.green_u), hn::MulAdd(v, L::splat(yuv.green_v), luma));
  levels[2] = hn::MulAdd(u, L::splat(yuv.blue_u), luma);
  FALCONET_UNROLL
  for (Vector& level : levels) level = bounded(level, 0, 255);
}

template <std::size_t Channels, bool IsYuv>
void blend_channels(const BlendJob job) {
  [[maybe_unused]] const YuvDecoding yuv = IsYuv ? *job.yuv : YuvDecoding{};
  const Index count = whole_granules(job.count);
  for (Index at = 0; at < count; at += lanes) {
    Vector levels[Channels];
    FALCONET_UNROLL
    for (std::size_t i = 0; i < Channels; ++i) levels[i] = load_level(job.channels[i], at);
    if constexpr (IsYuv) decode_yuv(yuv, levels);
    Vector weight = L::load(job.weights + at);
    if (job.factors != nullptr) weight = hn::Mul(weight, L::load(job.factors + at));
    FALCONET_UNROLL
    for (std::size_t i = 0; i < Channels; ++i) {
      float* sum = job.sums[i] + at;
      L::store(hn::MulAdd(levels[i], weight, job.is_first ? hn::Zero(tag) : L::load(sum)), sum);
    }
  }
}

// `Rows` is `most_rows` if their number is not known when compiling.
template <std::size_t Rows>
void mix_some(const MixJob job) {
  const std::size_t rows = Rows < MixJob::most_rows ? Rows : job.row_count;
  for_each_vector<L>(job.count, [&](Index at, auto access) FALCONET_INLINE {
    Vector sum = L::splat(job.constant);
    _Pragma("GCC unroll 2") for (std::size_t i = 0; i < rows; ++i) {
      sum = hn::MulAdd(L::load(job.rows[i] + at), L::splat(job.weights[i]), sum);
    }
    access.store(sum, job.output + at);
  });
}

}  // namespace

void project_row(const ProjectJob& original) {
  const ProjectJob job = original;
  const PictureGeometry geometry = *job.geometry;
  const Region& window = geometry.window;
  const float y = static_cast<float>(job.row) + 0.5F;
  const Index count = whole_granules(job.count);
  Vector x = hn::Iota(tag, 0.5F);
  for (Index at = 0; at < count; at += lanes, x = hn::Add(x, L::splat(lanes))) {
    const auto coordinate = [&](std::size_t line) FALCONET_INLINE {
      const float* weights = &geometry.matrix[3 * line];
      return hn::MulAdd(x, L::splat(weights[0]), L::splat(weights[1] * y + weights[2]));
    };
    const Vector depth = coordinate(2);
    const auto place = [&](std::size_t line, std::int32_t first, std::int32_t size,
                           const WarpTaps& taps) FALCONET_INLINE {
      const Vector position = hn::Div(coordinate(line), depth);
      const auto is_seen =
          hn::And(hn::Lt(hn::Zero(tag), depth), hn::Lt(hn::Abs(position), L::splat(0x1p30F)));
      return store_taps(hn::IfThenElse(is_seen, position, L::splat(-2)), job.is_nearest,
                        static_cast<float>(first), static_cast<float>(first + size - 1), taps, at);
    };
    L::store(hn::Mul(place(0, window.left, window.width, job.across),
                     place(1, window.top, window.height, job.down)),
             job.coverage + at);
  }
}

void locate_samples(const LocateJob& original) {
  const LocateJob job = original;
  const auto distance = [&](const std::int32_t* indices, std::int32_t stride) FALCONET_INLINE {
    return hn::Mul(hn::ShiftRightSame(hn::LoadU(whole_tag, indices), job.subsampling),
                   hn::Set(whole_tag, stride));
  };
  const Index count = whole_granules(job.count);
  for (Index at = 0; at < count; at += lanes) {
    Wholes address = distance(job.columns + at, job.pixel_stride);
    if (job.rows != nullptr) address = hn::Add(address, distance(job.rows + at, job.row_stride));
    const Wholes word = job.keeps_offsets ? hn::LoadU(whole_tag, job.offsets + at)
                                          : hn::Min(address, hn::Set(whole_tag, job.last_word));
    hn::StoreU(word, whole_tag, job.offsets + at);
    hn::StoreU(hn::ShiftLeft<3>(hn::Sub(address, word)), whole_tag, job.shifts + at);
  }
}

// Plain loads beat the gather instructions of most processors.
void fetch_words(const FetchJob& original) {
  const FetchJob job = original;
  for (Index at = 0; at < job.count; at += picture_granule) {
    FALCONET_UNROLL
    for (Index i = 0; i < picture_granule; ++i) {
      std::memcpy(job.words + at + i, job.base + job.offsets[at + i], sizeof(std::int32_t));
    }
  }
}

void blend_tap(const BlendJob& job) {
  if (job.yuv != nullptr) return blend_channels<3, true>(job);
  job.channel_count == 1 ? blend_channels<1, false>(job) : blend_channels<3, false>(job);
}

void mix_rows(const MixJob& job) {
  switch (job.row_count) {
    case 0: return mix_some<0>(job);
    case 1: return mix_some<1>(job);
    case 2: return mix_some<2>(job);
    default: return mix_some<MixJob::most_rows>(job);
  }
}

}  // namespace falconet::cpu::FALCONET_ISA
