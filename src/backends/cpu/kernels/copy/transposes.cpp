// Transposition: copies whose source and target are contiguous along different axes.
#include "backends/cpu/kernels/copy/micro_tiles.h"
#include "backends/cpu/kernels/entry.h"

namespace falconet::cpu::FALCONET_ISA {

#ifndef FALCONET_PORTABLE

namespace {

// A cache tile is this many of the source's lines, and this many bytes of each. Both sides should
// be contiguous for several cache lines.
template <typename T>
constexpr Index tile_lines = sizeof(T) >= 4 ? 128 : 256;
template <typename T>
constexpr Index tile_bytes = 65536 / tile_lines<T>;
template <typename T>
constexpr Index tile_rows = tile_bytes<T> / Index{sizeof(T)};

// The source's lines lie at a stride, and the target's rows anywhere.
struct Tile {
  Matrix<const std::byte> source;
  std::byte* target;
  const Index* row_offsets;
  Block block;
};

// Transposes as many micro-tiles as a vector has blocks. They lie side by side in the target.
template <typename D>
HWY_INLINE void transpose_micro_tiles(D d, const std::byte* source, Index from, std::byte* target,
                                      const Index* row_offsets) {
  constexpr int side = block_bytes / sizeof(hn::TFromD<D>);
  hn::Vec<D> lines[side];
  const std::byte* second = source + side * from;
  FALCONET_UNROLL
  for (int i = 0; i < side; ++i, step(source, from)) {
    lines[i] = load_blocks(d, source, second);
    if constexpr (hn::MaxLanes(D()) > side) step(second, from);
  }
  transpose_blocks(d, lines);
  FALCONET_UNROLL
  for (int i = 0; i < side; ++i) store_to(lines[i], target + row_offsets[i]);
}

// Writes a few of the target's rows at a time, from end to end. The last micro-tiles overlap.
template <typename D>
HWY_NOINLINE void transpose_tile(const Tile tile) {
  constexpr Index size = sizeof(hn::TFromD<D>);
  constexpr Index side = block_bytes / size;
  constexpr Index width = hn::MaxLanes(D());
  const Index from = tile.source.stride;
  const Index last = tile.block.columns - width;
  for (Index top = 0; top < tile.block.rows; top += side) {
    const Index row = HWY_MIN(top, tile.block.rows - side);
    Index offsets[side];
    FALCONET_UNROLL
    for (Index i = 0; i < side; ++i) offsets[i] = tile.row_offsets[row + i];
    const auto transpose_at = [&](Index column) FALCONET_INLINE {
      transpose_micro_tiles(D(), tile.source.data + column * from + row * size, from,
                            tile.target + column * size, offsets);
    };
    for (Index column = 0; column < last; column += width) transpose_at(column);
    transpose_at(last);
  }
}

// Cuts a range into tiles. The last starts early if it would have fewer than `least`.
HWY_INLINE Range tile_at(Index start, Index length, Index least, Range whole) {
  return {HWY_MIN(start, whole.end - least), HWY_MIN(start + length, whole.end)};
}

// Lists the offsets of a range of indices, on the side that `stride` names.
HWY_NOINLINE void list_offsets(const JoinedAxes& joined, Index CopyAxis::* stride, Range range,
                               Index* offsets) {
  const CopyAxis inner = joined.axes[0];
  for (Index index = range.begin; index < range.end;) {
    Index offset = 0;
    Index rest = index;
    for (const CopyAxis* axis = joined.axes.data(); rest > 0; rest /= axis++->count) {
      offset += rest % axis->count * axis->*stride;
    }
    const Index end = HWY_MIN(index - index % inner.count + inner.count, range.end);
    for (; index < end; ++index, offset += inner.*stride) *offsets++ = offset;
  }
}

template <typename D>
void transpose_directly(const CopyJob job) {
  using T = hn::TFromD<D>;
  constexpr Index side = block_bytes / sizeof(T);
  Index row_offsets[tile_rows<T>];
  for (Index row = 0; row < HWY_MIN(job.rows.count, tile_rows<T>); ++row) {
    row_offsets[row] = row * job.rows.to;
  }
  for (Index layer = 0; layer < job.layers.count; ++layer) {
    for (Index top = 0; top < job.rows.count; top += tile_rows<T>) {
      const Range rows = tile_at(top, tile_rows<T>, side, {0, job.rows.count});
      const std::byte* source = job.source + layer * job.layers.from + rows.begin * job.size;
      std::byte* target = job.target + layer * job.layers.to + rows.begin * job.rows.to;
      for (Index left = 0; left < job.columns.count; left += tile_lines<T>) {
        const Range columns =
            tile_at(left, tile_lines<T>, hn::MaxLanes(D()), {0, job.columns.count});
        transpose_tile<D>({{source + columns.begin * job.columns.from, job.columns.from},
                           target + columns.begin * job.size,
                           row_offsets,
                           {rows.size(), columns.size()}});
      }
    }
  }
}

// Gathers `bytes` of each line, which is at least a vector.
HWY_NOINLINE void pack_lines(const std::byte* source, const Index* offsets, Index lines,
                             Index bytes, Matrix<std::byte> buffer) {
  const Index last = bytes - byte_lanes;
  for (Index line = 0; line < lines; ++line, buffer.data += buffer.stride) {
    const std::byte* from = source + offsets[line];
    _Pragma("GCC unroll 4") for (Index at = 0; at < last; at += byte_lanes) {
      store_to(load_from(byte_tag, from + at), buffer.data + at);
    }
    store_to(load_from(byte_tag, from + last), buffer.data + last);
  }
}

// Gathers each tile's lines into a buffer first.
template <typename T>
HWY_NOINLINE void transpose_buffered(const TransposeJob& job) {
  constexpr Index size = sizeof(T);
  constexpr Index least = byte_lanes / size;
  alignas(line_bytes) std::byte buffer[tile_lines<T> * (tile_bytes<T> + line_bytes)];
  Index row_offsets[tile_rows<T>];
  Index line_offsets[tile_lines<T>];
  for (Index top = job.rows.part.begin; top < job.rows.part.end; top += tile_rows<T>) {
    const Range rows = tile_at(top, tile_rows<T>, least, job.rows.part);
    list_offsets(job.rows, &CopyAxis::to, rows, row_offsets);
    // A stride of an odd number of cache lines avoids conflicts in the cache's sets.
    const Index stride = (divide_up(rows.size() * size, line_bytes) | 1) * line_bytes;
    for (Index left = job.columns.part.begin; left < job.columns.part.end; left += tile_lines<T>) {
      const Range columns = tile_at(left, tile_lines<T>, least, job.columns.part);
      list_offsets(job.columns, &CopyAxis::from, columns, line_offsets);
      pack_lines(job.source + rows.begin * size, line_offsets, columns.size(), rows.size() * size,
                 {buffer, stride});
      transpose_tile<hn::Repartition<T, ByteTag>>({{buffer, stride},
                                                   job.target + columns.begin * size,
                                                   row_offsets,
                                                   {rows.size(), columns.size()}});
    }
  }
}

void transpose_joined(const TransposeJob& job) {
  static_assert(byte_lanes <= least_joined_bytes);
  with_element(job.size, [&]<typename T>(T /*tag*/) { transpose_buffered<T>(job); });
}

// A buffer pays where the source's lines would conflict in a few sets of the cache.
bool try_buffering(const CopyJob& job) {
  constexpr Index crowding_stride = 1024;
  if (job.columns.from % crowding_stride != 0 ||
      HWY_MIN(job.rows.count, job.columns.count) * job.size < least_joined_bytes) {
    return false;
  }
  for (Index layer = 0; layer < job.layers.count; ++layer) {
    transpose_joined({job.source + layer * job.layers.from,
                      job.target + layer * job.layers.to,
                      job.size,
                      {{job.rows}, {0, job.rows.count}},
                      {{job.columns}, {0, job.columns.count}}});
  }
  return true;
}

// Interleaves planes into pixels, or the reverse, for colour images and channel shuffles. The last
// vector overlaps.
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
    if (sizeof(T) < sizeof(float) && !feature::all_types.is_built) return false;
    // 32-bit NEON interleaves no elements of 64 bits.
    if constexpr (!HWY_ARCH_ARM_V7 || sizeof(T) < 8) {
      if (try_interleaving<T, true>(job) || try_interleaving<T, false>(job)) return true;
    }
    if (try_buffering(job)) return true;
    const Index target_bytes = job.columns.count * job.size;
    if (job.rows.count * job.size < block_bytes) return split_pixels(job);
    if (target_bytes < block_bytes) return join_planes(job);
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

extern constinit const KernelTable transposes_kernels = {
#ifndef FALCONET_PORTABLE
    entry<kernel::transpose, transpose_joined>(),
#endif
};

}  // namespace falconet::cpu::FALCONET_ISA
