#include "backends/gpu/kernels/tiles.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <random>

namespace falconet::gpu {
namespace {

// One unit of a family's GPUs. Times are in cycles.
struct Unit {
  Index wave;                 // Threads that run in step.
  double resident_waves;      // That it holds at once.
  double instruction;         // To issue one for a wave.
  double load;                // To give a wave a vector from the first cache.
  double bytes_per_cycle;     // From the second cache.
  double latency;             // Of the second cache.
  std::vector<Block> blocks;  // The first suits any size fairly well.
};

Unit unit_of(Family family) {
  switch (family) {
    case Family::desktop:
      if (std::getenv("ALL"))
        return {32,
                24,
                0.25,
                4,
                40,
                400,
                {{4, 1, 2, 256, true},
                 {4, 2, 2, 256, true},
                 {4, 2, 1, 256, true},
                 {2, 1, 2, 256, true},
                 {2, 1, 4, 256, true},
                 {1, 1, 4, 256, true},
                 {8, 1, 1, 256, true},
                 {8, 1, 2, 128, true},
                 {8, 2, 1, 128, true},
                 {4, 1, 2, 128, true},
                 {4, 1, 2, 512, true},
                 {2, 1, 2, 128, true},
                 {2, 2, 2, 256, true},
                 {4, 1, 4, 256, true}}};
      return {32, 24, 0.25, 4, 40, 400, {{4, 1, 2, 256, true}, {4, 2, 2, 256, true}}};
    case Family::adreno:
      return {64,
              12,
              0.5,
              16,
              16,
              300,
              {{2, 2, 1, 128}, {4, 2, 1, 128}, {2, 1, 2, 128}, {1, 1, 2, 128, true}}};
    case Family::mali:  // Its local memory is no faster than any other.
      return {16,
              32,
              0.5,
              4,
              16,
              200,
              {{2, 2, 1, 64}, {4, 2, 1, 64}, {2, 1, 2, 64}, {1, 1, 2, 64, true}}};
    case Family::host: break;
  }
  return {8, 1, 0.5, 8, 16, 0, {{4, 2, 1, 64}}};
}

double expected_cycles(const Tile& tile, const ProductSize& size, const Unit& unit, Index units) {
  const Block& block = tile.block;
  const Index tile_rows = block.rows * tile.row_threads;
  const Index tile_columns = block.columns * tile.column_threads;
  const Index groups =
      size.batch * divide_up(size.rows, tile_rows) * divide_up(size.columns, tile_columns);
  const auto rounds = static_cast<double>(divide_up(groups, units));
  const double waves = rounds * static_cast<double>(divide_up(block.threads, unit.wave));
  const auto turns =
      static_cast<double>(divide_up(size.taps * divide_up(size.depth, block.depth), tile.parts));
  const auto sums = static_cast<double>(block.rows * block.columns);
  const auto loads = static_cast<double>(block.depth * (block.rows + 4 * block.columns));
  const double turn = 16 * sums * static_cast<double>(block.depth) + 3 * loads + 30;

  const double issuing = waves * (turns * turn + 60 * sums + 100) * unit.instruction;
  const double loading = waves * turns * loads * unit.load;
  const double fetching = rounds * static_cast<double>(size.taps * size.depth) *
                          static_cast<double>(16 * (std::max<Index>(tile_rows, 1) +
                                                    4 * std::max<Index>(tile_columns, 2))) /
                          unit.bytes_per_cycle;
  const double waiting =
      std::ceil(waves / unit.resident_waves) *
      ((turns + 2) * (unit.latency + turn) + 8 * static_cast<double>(tile.parts));
  return std::sqrt(issuing * issuing + loading * loading + fetching * fetching + waiting * waiting);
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
  constexpr std::size_t most_tiles = 24;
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
    if (tiles.size() < most_tiles || (std::getenv("ALL") && cycles < 3 * rated[0].first))
      tiles.push_back(tile);
  }
  return tiles;
}

}  // namespace falconet::gpu
