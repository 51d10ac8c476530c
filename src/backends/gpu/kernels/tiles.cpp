#include "backends/gpu/kernels/tiles.h"

#include <algorithm>
#include <cmath>

namespace falconet::gpu {
namespace {

// One unit of a family's GPUs. Times are in cycles.
struct Unit {
  Index wave;                 // Threads that run in step.
  double resident_waves;      // That it holds at once.
  double instruction;         // To issue one for a wave.
  double cache_line;          // For each line that a wave's load touches.
  double latency;             // Of a turn's loads.
  std::vector<Block> blocks;  // The first suits any size fairly well.
};

// The desktop's figures were fitted to an H100. More blocks gained it 3%, and each costs load time.
// The phones' are estimates, which the tuner corrects.
Unit unit_of(Family family) {
  switch (family) {
    case Family::desktop:
      return {32, 24, 0.2, 0.7, 1100, {{2, 1, 2, 128, true}, {4, 2, 2, 256, true}}};
    case Family::adreno:
      return {64, 12, 0.5, 1, 600, {{2, 2, 1, 128}, {4, 2, 1, 128}, {1, 1, 2, 128, true}}};
    case Family::mali:
      return {16, 32, 0.5, 1, 400, {{2, 2, 1, 64}, {4, 2, 1, 64}, {1, 1, 2, 64, true}}};
    case Family::host: break;
  }
  return {8, 1, 0.5, 1, 0, {{4, 2, 1, 64}}};
}

// For one turn of a wave. A line holds eight columns of weights, or a few slices of one row.
double lines_touched(const Tile& tile, Index wave) {
  constexpr double per_load = 2.6;  // What any load costs besides.
  const Block& block = tile.block;
  const Index columns = std::min(tile.column_threads, wave);
  const Index parts = std::max<Index>(wave / (tile.column_threads * tile.row_threads), 1);
  const Index rows = wave / columns;
  const double input = static_cast<double>(block.rows) * (per_load + static_cast<double>(rows));
  const double weights = static_cast<double>(4 * block.columns) *
                         (per_load + static_cast<double>(divide_up(columns, 8) * parts));
  return static_cast<double>(block.depth) * (input + weights);
}

// Issuing, loading and waiting overlap, though not wholly.
double expected_cycles(const Tile& tile, const ProductSize& size, const Unit& unit, Index units) {
  constexpr double per_part = 48;  // To add up the shares of a sum.
  const Block& block = tile.block;
  const Index groups = size.batch * divide_up(size.rows, block.rows * tile.row_threads) *
                       divide_up(size.columns, block.columns * tile.column_threads);
  const auto waves =
      static_cast<double>(divide_up(groups, units) * divide_up(block.threads, unit.wave));
  const auto turns =
      static_cast<double>(divide_up(size.taps * divide_up(size.depth, block.depth), tile.parts));
  // In instructions: the multiply-adds, then three for each load and its address.
  const Index sums = block.rows * block.columns;
  const auto turn =
      static_cast<double>(block.depth * (16 * sums + 3 * (block.rows + 4 * block.columns)) + 30);
  const auto start_and_finish = static_cast<double>(100 + 60 * sums);

  const double issuing = waves * (turns * turn + start_and_finish) * unit.instruction;
  const double loading = waves * turns * lines_touched(tile, unit.wave) * unit.cache_line;
  const double waiting =
      std::ceil(waves / unit.resident_waves) *
      ((turns + 2) * (unit.latency + turn) + per_part * static_cast<double>(tile.parts));
  return std::hypot(issuing, loading, waiting);
}

Block fitted(Block block, const Traits& traits, Index depth) {
  block.depth = std::min(block.depth, depth);
  block.threads = std::min(block.threads, traits.group_threads);
  const auto local_bytes = [&] { return 16 * block.rows * block.columns * block.threads; };
  while (block.splits && local_bytes() > traits.local_bytes) block.threads /= 2;
  return block;
}

}  // namespace

std::vector<Tile> rank_tiles(const ProductSize& size, const Traits& traits, bool is_steady,
                             bool depth_is_fixed) {
  constexpr std::size_t most_tiles = 13;
  Unit unit = unit_of(traits.family);
  if (!is_steady) unit.blocks.resize(1);
  std::vector<std::pair<double, Tile>> rated;
  for (const Block& usual : unit.blocks) {
    const Block block = fitted(usual, traits, depth_is_fixed ? size.depth : usual.depth);
    for (Index parts = 1; parts <= (block.splits ? block.threads : 1); parts *= 2) {
      for (Index columns = 1; parts * columns <= block.threads; columns *= 2) {
        const Tile tile{block, parts, block.threads / parts / columns, columns};
        rated.emplace_back(expected_cycles(tile, size, unit, traits.units), tile);
      }
    }
  }
  std::stable_sort(rated.begin(), rated.end(),
                   [](const auto& a, const auto& b) { return a.first < b.first; });
  std::vector<Tile> tiles;
  for (const auto& [cycles, tile] : rated) {
    if (tiles.size() < most_tiles) tiles.push_back(tile);
  }
  return tiles;
}

}  // namespace falconet::gpu
