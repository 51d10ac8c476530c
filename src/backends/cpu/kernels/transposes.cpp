// Copies in which the source and the target are contiguous along different axes.
#include "backends/cpu/kernels/byte_lanes.h"

namespace falconet::cpu::FALCONET_ISA {

#ifdef FALCONET_LANES

namespace {

// Transposes as many squares as a vector has blocks, which lie side by side in the target.
template <typename D>
HWY_INLINE void transpose_squares(D d, const std::byte* source, Index from, std::byte* target,
                                  Index to) {
  constexpr int side = block_bytes / sizeof(hn::TFromD<D>);
  hn::Vec<D> lines[side];
  const std::byte* second = source + side * from;
  FALCONET_UNROLL
  for (int i = 0; i < side; ++i, step(source, from)) {
    if constexpr (hn::MaxLanes(D()) == side) {
      lines[i] = load_from(d, source);
    } else {
      const hn::Half<D> half;
      lines[i] = hn::Combine(d, load_from(half, second), load_from(half, source));
      step(second, from);
    }
  }
  // Each perfect shuffle moves one bit of the line's number into the lane's.
  FALCONET_UNROLL
  for (int round = 1; round < side; round *= 2) {
    hn::Vec<D> shuffled[side];
    FALCONET_UNROLL
    for (int i = 0; i < side / 2; ++i) {
      shuffled[2 * i] = hn::InterleaveLower(d, lines[i], lines[i + side / 2]);
      shuffled[2 * i + 1] = hn::InterleaveUpper(d, lines[i], lines[i + side / 2]);
    }
    FALCONET_UNROLL
    for (int i = 0; i < side; ++i) lines[i] = shuffled[i];
  }
  FALCONET_UNROLL
  for (int i = 0; i < side; ++i, step(target, to)) store_to(lines[i], target);
}

// A few of the target's rows at a time, from end to end. The last squares overlap.
template <typename D>
HWY_NOINLINE void transpose_tile(const std::byte* source, std::byte* target, const CopyAxis rows,
                                 const CopyAxis columns) {
  constexpr Index size = sizeof(hn::TFromD<D>);
  constexpr Index side = block_bytes / size;
  constexpr Index width = hn::MaxLanes(D());
  for (Index top = 0; top < rows.count; top += side) {
    const Index row = HWY_MIN(top, rows.count - side);
    for (Index left = 0; left < columns.count; left += width) {
      const Index column = HWY_MIN(left, columns.count - width);
      transpose_squares(D(), source + column * columns.from + row * size, columns.from,
                        target + row * rows.to + column * size, rows.to);
    }
  }
}

// A tile is this many bytes along the source, and along the target. Both should be several cache
// lines, and the tile should stay in the first-level cache.
template <typename T>
constexpr Index tile_bytes = sizeof(T) == 1 ? 128 : 256 / (sizeof(T) == 2 ? 2 : 1);

// Lines that lie a multiple of this apart crowd into a few sets of the cache.
constexpr Index crowding_stride = 512;

// Cuts an axis into tiles. The last starts early if it would have fewer than `least`.
HWY_INLINE Range tile_at(Index start, Index length, Index least, Index count) {
  return {HWY_MIN(start, count - least), HWY_MIN(start + length, count)};
}

template <typename D>
void transpose_tiles(const CopyJob job) {
  using T = hn::TFromD<D>;
  constexpr Index size = sizeof(T);
  constexpr Index length = tile_bytes<T> / size;
  alignas(line_bytes) std::byte staged[length][tile_bytes<T>];
  const bool is_crowded =
      job.columns.from % crowding_stride == 0 && job.rows.count * size >= line_bytes;
  const Index least_rows = (is_crowded ? byte_lanes : block_bytes) / size;

  for (Index top = 0; top < job.rows.count; top += length) {
    const Range rows = tile_at(top, length, least_rows, job.rows.count);
    for (Index layer = 0; layer < job.layers.count; ++layer) {
      for (Index left = 0; left < job.columns.count; left += length) {
        const Range columns = tile_at(left, length, hn::MaxLanes(D()), job.columns.count);
        const std::byte* source = job.source + layer * job.layers.from + rows.begin * size +
                                  columns.begin * job.columns.from;
        std::byte* target =
            job.target + layer * job.layers.to + rows.begin * job.rows.to + columns.begin * size;
        for (Index i = 0; is_crowded && i < columns.size(); ++i) {
          for (Index next = 0; next < rows.size() * size; next += byte_lanes) {
            const Index at = HWY_MIN(next, rows.size() * size - byte_lanes);
            store_to(load_from(byte_tag, source + i * job.columns.from + at), staged[i] + at);
          }
        }
        transpose_tile<D>(is_crowded ? staged[0] : source, target, {rows.size(), size, job.rows.to},
                          {columns.size(), is_crowded ? tile_bytes<T> : job.columns.from, size});
      }
    }
  }
}

// Planes into pixels, or back: colour images and channel shuffles. The last vector overlaps.
template <typename T, int Planes, bool ToPixels>
void interleave(const CopyJob job) {
  const hn::Repartition<T, ByteTag> d;
  constexpr Index size = sizeof(T);
  constexpr Index width = byte_lanes / size;
  const Index pixels = ToPixels ? job.rows.count : job.columns.count;
  for (Index layer = 0; layer < job.layers.count; ++layer) {
    const std::byte* source = job.source + layer * job.layers.from;
    std::byte* target = job.target + layer * job.layers.to;
    for (Index next = 0; next < pixels; next += width) {
      const Index at = HWY_MIN(next, pixels - width) * size;
      hn::Vec<decltype(d)> v[Planes];
      if constexpr (ToPixels) {
        FALCONET_UNROLL
        for (int i = 0; i < Planes; ++i) v[i] = load_from(d, source + i * job.columns.from + at);
        auto* joined = reinterpret_cast<T*>(target + at * Planes);
        if constexpr (Planes == 2) hn::StoreInterleaved2(v[0], v[1], d, joined);
        if constexpr (Planes == 3) hn::StoreInterleaved3(v[0], v[1], v[2], d, joined);
        if constexpr (Planes == 4) hn::StoreInterleaved4(v[0], v[1], v[2], v[3], d, joined);
      } else {
        const auto* joined = reinterpret_cast<const T*>(source + at * Planes);
        if constexpr (Planes == 2) hn::LoadInterleaved2(d, joined, v[0], v[1]);
        if constexpr (Planes == 3) hn::LoadInterleaved3(d, joined, v[0], v[1], v[2]);
        if constexpr (Planes == 4) hn::LoadInterleaved4(d, joined, v[0], v[1], v[2], v[3]);
        FALCONET_UNROLL
        for (int i = 0; i < Planes; ++i) store_to(v[i], target + i * job.rows.to + at);
      }
    }
  }
}

template <typename T, bool ToPixels>
bool try_interleaving(const CopyJob& job) {
  const Index planes = ToPixels ? job.columns.count : job.rows.count;
  const Index pixels = ToPixels ? job.rows.count : job.columns.count;
  const Index pixel_stride = ToPixels ? job.rows.to : job.columns.from;
  if (pixel_stride != planes * job.size || pixels * job.size < byte_lanes) return false;
  if (planes == 2) interleave<T, 2, ToPixels>(job);
  if (planes == 3) interleave<T, 3, ToPixels>(job);
  if (planes == 4) interleave<T, 4, ToPixels>(job);
  return planes >= 2 && planes <= 4;
}

}  // namespace

bool transpose(const CopyJob& job) {
  return with_element(job.size, [&]<typename T>(T /*tag*/) {
    if (try_interleaving<T, true>(job) || try_interleaving<T, false>(job)) return true;
    const Index target_bytes = job.columns.count * job.size;
    if (job.rows.count * job.size < block_bytes || target_bytes < block_bytes) return false;
    if (target_bytes < byte_lanes) {
      transpose_tiles<hn::Full128<T>>(job);
    } else {
      transpose_tiles<hn::Repartition<T, ByteTag>>(job);
    }
    return true;
  });
}

#else

bool transpose(const CopyJob& /*job*/) {
  return false;
}

#endif

}  // namespace falconet::cpu::FALCONET_ISA
