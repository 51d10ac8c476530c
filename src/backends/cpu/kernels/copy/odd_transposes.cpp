// Transpositions whose elements or lines do not fill a micro-tile. One byte shuffle expands them
// into the tile's cells, and another compacts the result.
//
// Whole 16-byte blocks are read and written. A later store overwrites what an earlier one wrote
// past its own bytes, so the tiles stop short of the end, and the rest is copied element by
// element.
#include "backends/cpu/kernels/copy/micro_tiles.h"
#include "backends/cpu/kernels/entry.h"

namespace falconet::cpu::FALCONET_ISA {

#ifndef FALCONET_PORTABLE

namespace {

constexpr Index blocks = byte_lanes / block_bytes;

// Where a row of micro-tiles lies, in the source or in the target.
struct TileLayout {
  /// Line `i` is at `min(i, lines - 1) * stride`.
  TileLayout(Index stride, Index lines, Index step_between_tiles) : step(step_between_tiles) {
    for (Index i = 0; i < block_bytes; ++i) {
      offsets[i] = HWY_MIN(i, lines - 1) * stride;
      order[i] = static_cast<std::uint8_t>(i);
    }
  }

  Index offsets[block_bytes];
  Index step;
  alignas(block_bytes) std::uint8_t order[block_bytes];  // The shuffle of each line.
};

// `Cell` is as wide as a micro-tile's cells. `count` is a multiple of a vector's blocks.
template <typename Cell>
HWY_NOINLINE void run_micro_tiles(const std::byte* source, const TileLayout& from,
                                  std::byte* target, const TileLayout& to, Index count) {
  constexpr int side = block_bytes / sizeof(Cell);
  const hn::Repartition<Cell, ByteTag> d;
  const Bytes expand = hn::LoadDup128(byte_tag, from.order);
  const Bytes compact = hn::LoadDup128(byte_tag, to.order);
  const Index steps[] = {from.step, to.step};
  for (; count > 0; count -= blocks, source += blocks * steps[0], target += blocks * steps[1]) {
    hn::Vec<decltype(d)> lines[side];
    FALCONET_UNROLL
    for (int i = 0; i < side; ++i) {
      const std::byte* line = source + from.offsets[i];
      lines[i] = hn::BitCast(
          d, hn::TableLookupBytes(load_blocks(byte_tag, line, line + steps[0]), expand));
    }
    transpose_blocks(d, lines);
    Bytes results[side];
    FALCONET_UNROLL
    for (int i = 0; i < side; ++i) {
      results[i] = hn::TableLookupBytes(hn::BitCast(byte_tag, lines[i]), compact);
      if constexpr (blocks == 1) store_to(results[i], target + to.offsets[i]);
      if constexpr (blocks == 2) store_to(hn::LowerHalf(results[i]), target + to.offsets[i]);
    }
    FALCONET_UNROLL
    for (int i = 0; i < (blocks - 1) * side; ++i) {
      store_to(hn::UpperHalf(hn::Half<ByteTag>(), results[i]), target + steps[1] + to.offsets[i]);
    }
  }
}

auto micro_tiles_with_cells_of(Index bytes) {
  return with_element(bytes, []<typename Cell>(Cell /*tag*/) { return &run_micro_tiles<Cell>; });
}

// How many micro-tiles fit `length` bytes, if each advances by `step` and touches `reach`.
Index micro_tiles_within(Index length, Index step, Index reach) {
  return length < reach ? 0 : ((length - reach) / step + 1) / blocks * blocks;
}

// The job from some index of one of its axes on.
CopyJob rest_of(CopyJob job, CopyAxis CopyJob::* axis, Index done) {
  job.source += done * (job.*axis).from;
  job.target += done * (job.*axis).to;
  (job.*axis).count -= done;
  return job;
}

// Each plane is a line of the micro-tile, and a cell holds a few neighbouring pixels of a plane.
struct PlaneCells {
  /// `pixel_stride` is on the side of the pixels. Leaves `cell` zero if nothing fits.
  PlaneCells(Index size, Index planes, Index pixel_stride) {
    for (cell = block_bytes / 2; cell >= size; cell /= 2) {
      pixels = cell / size;
      side = block_bytes / cell;
      if (planes <= side && (pixels - 1) * pixel_stride + planes * size <= block_bytes) return;
    }
    cell = 0;
  }

  Index cell = 0;    // In bytes.
  Index pixels = 0;  // In a cell.
  Index side = 0;
};

// Runs micro-tiles along the axis of pixels, in every layer.
bool run_along(const CopyJob& job, CopyAxis CopyJob::* pixels, const PlaneCells& cells,
               const TileLayout& from, const TileLayout& to, Index tiles) {
  if (tiles == 0) return false;
  const auto run = micro_tiles_with_cells_of(cells.cell);
  for (Index layer = 0; layer < job.layers.count; ++layer) {
    run(job.source + layer * job.layers.from, from, job.target + layer * job.layers.to, to, tiles);
  }
  copy_scalar(rest_of(job, pixels, tiles * cells.side * cells.pixels));
  return true;
}

// Transposes the micro-tiles that fit a job, and gives the rows and columns that they cover.
Block transpose_pixel_tiles(const CopyJob& job) {
  const Index size = job.size;
  if (size > block_bytes / 2) return {};
  const Index cell = size > 4 ? 8 : 4;
  const Index side = block_bytes / cell;
  TileLayout from(job.columns.from, side, side * job.columns.from);
  TileLayout to(job.rows.to, side, side * size);
  for (Index byte = 0; byte < side * size; ++byte) {
    const Index place = byte / size * cell + byte % size;
    from.order[place] = static_cast<std::uint8_t>(byte);
    to.order[byte] = static_cast<std::uint8_t>(place);
  }
  const Index tile_rows = micro_tiles_within(job.rows.count * size, side * size, block_bytes);
  const Index tile_columns = micro_tiles_within(job.columns.count * size, side * size, block_bytes);
  const auto run = micro_tiles_with_cells_of(cell);
  constexpr Index block_width = 64;  // Micro-tiles whose source fits the L1 cache.
  for (Index layer = 0; layer < job.layers.count; ++layer) {
    for (Index left = 0; left < tile_columns; left += block_width) {
      const std::byte* source = job.source + layer * job.layers.from + left * from.step;
      std::byte* target = job.target + layer * job.layers.to + left * to.step;
      for (Index row = 0; row < tile_rows * side; row += side) {
        run(source + row * size, from, target + row * job.rows.to, to,
            HWY_MIN(block_width, tile_columns - left));
      }
    }
  }
  return {tile_rows * side, tile_columns * side};
}

}  // namespace

bool join_planes(const CopyJob& job) {
  const Index planes = job.columns.count;
  const Index pixel = planes * job.size;
  const PlaneCells cells(job.size, planes, pixel);
  if (cells.cell == 0 || job.rows.to != pixel) return false;
  const Index line = cells.pixels * pixel;
  const TileLayout from(job.columns.from, planes, block_bytes);
  TileLayout to(line, cells.side, cells.side * line);
  for (Index byte = 0; byte < line; ++byte) {
    to.order[byte] = static_cast<std::uint8_t>(byte % pixel / job.size * cells.cell +
                                               byte / pixel * job.size + byte % job.size);
  }
  return run_along(
      job, &CopyJob::rows, cells, from, to,
      micro_tiles_within(job.rows.count * pixel, to.step, to.step - line + block_bytes));
}

bool split_pixels(const CopyJob& job) {
  const Index planes = job.rows.count;
  const Index stride = job.columns.from;
  const PlaneCells cells(job.size, planes, stride);
  if (cells.cell == 0 || stride <= 0) return false;
  const Index line = cells.pixels * stride;
  TileLayout from(line, cells.side, cells.side * line);
  const TileLayout to(job.rows.to, planes, block_bytes);
  // The spare lines repeat the last plane, in its place.
  for (Index byte = 0; byte < block_bytes; ++byte) {
    from.order[byte] =
        static_cast<std::uint8_t>(HWY_MIN(byte / cells.cell, planes - 1) * job.size +
                                  byte % cells.cell / job.size * stride + byte % job.size);
  }
  const Index length = (job.columns.count - 1) * stride + planes * job.size;
  const Index whole = job.columns.count * job.size / byte_lanes * blocks;
  const Index readable = micro_tiles_within(length, from.step, from.step - line + block_bytes);
  return run_along(job, &CopyJob::columns, cells, from, to, HWY_MIN(whole, readable));
}

bool transpose_pixels(const CopyJob& job) {
  const Block done = transpose_pixel_tiles(job);
  CopyJob beside = rest_of(job, &CopyJob::columns, done.columns);
  beside.rows.count = done.rows;
  copy_scalar(beside);
  const CopyJob below = rest_of(job, &CopyJob::rows, done.rows);
  constexpr Index block_width = 32;
  for (Index left = 0; left < below.columns.count; left += block_width) {
    CopyJob part = rest_of(below, &CopyJob::columns, left);
    part.columns.count = HWY_MIN(part.columns.count, block_width);
    copy_scalar(part);
  }
  return true;
}

#else

bool transpose_pixels(const CopyJob& /*job*/) {
  return false;
}

#endif

// The `copy` kernel calls these, so they have no entries of their own.
extern constinit const KernelTable odd_transposes_kernels = {};

}  // namespace falconet::cpu::FALCONET_ISA
