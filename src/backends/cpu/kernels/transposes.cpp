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
  const Index last = columns.count - width;
  for (Index top = 0; top < rows.count; top += side) {
    const Index row = HWY_MIN(top, rows.count - side);
    const auto turn = [&](Index column) FALCONET_INLINE {
      transpose_squares(D(), source + column * columns.from + row * size, columns.from,
                        target + row * rows.to + column * size, rows.to);
    };
    for (Index column = 0; column < last; column += width) turn(column);
    turn(last);
  }
}

// A tile is so many of the source's lines, and so many bytes of each. Both sides should run on for
// several cache lines.
template <typename T>
constexpr Index tile_lines = sizeof(T) >= 4 ? 128 : 256;
template <typename T>
constexpr Index tile_bytes = 65536 / tile_lines<T>;

// Cuts an axis into tiles. The last starts early if it would have fewer than `least`.
HWY_INLINE Range tile_at(Index start, Index length, Index least, Index count) {
  return {HWY_MIN(start, count - least), HWY_MIN(start + length, count)};
}

// Calls `body(rows, columns)` for each tile of a block.
template <typename D, typename Body>
HWY_INLINE void for_each_tile(Block block, Index least_bytes, Body body) {
  using T = hn::TFromD<D>;
  constexpr Index size = sizeof(T);
  for (Index top = 0; top < block.rows; top += tile_bytes<T> / size) {
    for (Index left = 0; left < block.columns; left += tile_lines<T>) {
      body(tile_at(top, tile_bytes<T> / size, least_bytes / size, block.rows),
           tile_at(left, tile_lines<T>, hn::MaxLanes(D()), block.columns));
    }
  }
}

template <typename D>
void transpose_directly(const CopyJob job) {
  for (Index layer = 0; layer < job.layers.count; ++layer) {
    for_each_tile<D>(
        {job.rows.count, job.columns.count}, block_bytes, [&](Range rows, Range columns) {
          transpose_tile<D>(job.source + layer * job.layers.from + rows.begin * job.size +
                                columns.begin * job.columns.from,
                            job.target + layer * job.layers.to + rows.begin * job.rows.to +
                                columns.begin * job.size,
                            {rows.size(), job.size, job.rows.to},
                            {columns.size(), job.columns.from, job.size});
        });
  }
}

// Gathers each tile's lines into a buffer first. The layers lie side by side in the target, so
// they count as further columns. A source's line is at least a vector long.
template <typename D>
HWY_NOINLINE void transpose_staged(const CopyJob job) {
  using T = hn::TFromD<D>;
  constexpr Index stride = tile_bytes<T> + line_bytes;
  alignas(line_bytes) std::byte staged[tile_lines<T> * stride];
  const Block block{job.rows.count, job.layers.count * job.columns.count};
  for_each_tile<D>(block, byte_lanes, [&](Range rows, Range columns) {
    const Index last = rows.size() * job.size - byte_lanes;
    Index layer = columns.begin / job.columns.count;
    Index column = columns.begin % job.columns.count;
    for (std::byte* line = staged; line < staged + columns.size() * stride; line += stride) {
      const std::byte* source =
          job.source + layer * job.layers.from + column * job.columns.from + rows.begin * job.size;
      _Pragma("GCC unroll 4") for (Index at = 0; at < last; at += byte_lanes) {
        store_to(load_from(byte_tag, source + at), line + at);
      }
      store_to(load_from(byte_tag, source + last), line + last);
      if (++column < job.columns.count) continue;
      column = 0;
      ++layer;
    }
    transpose_tile<D>(staged, job.target + rows.begin * job.rows.to + columns.begin * job.size,
                      {rows.size(), job.size, job.rows.to}, {columns.size(), stride, job.size});
  });
}

// Staging pays where the target's rows are short but go on in the next layer, and where the
// source's lines would crowd into a few sets of the cache.
template <typename D>
bool try_staging(const CopyJob& job) {
  constexpr Index short_row = 256;
  constexpr Index crowding_stride = 1024;
  const Index target_bytes = job.columns.count * job.size;
  const Index joined = job.layers.to == target_bytes ? job.layers.count : 1;
  const bool pays =
      (joined > 1 && target_bytes <= short_row) || job.columns.from % crowding_stride == 0;
  if (!pays || job.rows.count * job.size < byte_lanes || joined * target_bytes < byte_lanes)
    return false;
  CopyJob part = job;
  part.layers.count = joined;
  for (Index layer = 0; layer < job.layers.count; layer += joined) {
    part.source = job.source + layer * job.layers.from;
    part.target = job.target + layer * job.layers.to;
    transpose_staged<D>(part);
  }
  return true;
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
    if (try_staging<hn::Repartition<T, ByteTag>>(job)) return true;
    const Index target_bytes = job.columns.count * job.size;
    if (job.rows.count * job.size < block_bytes || target_bytes < block_bytes) return false;
    if (target_bytes < byte_lanes) {
      transpose_directly<hn::Full128<T>>(job);
    } else {
      transpose_directly<hn::Repartition<T, ByteTag>>(job);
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
