#include "backends/gpu/kernels/gemm_tiles.h"

#include <algorithm>
#include <cmath>

namespace falconet::gpu {
namespace {

// One compute unit of a family's GPUs. Times are in cycles.
struct ComputeUnit {
  Index wave;                                // Threads that run in lockstep: a warp.
  double resident_waves;                     // That it holds at once.
  double instruction;                        // To issue one for a wave.
  double cache_line;                         // For each line that a wave's load touches.
  double latency;                            // Of the loads in one step along k.
  std::vector<RegisterTile> register_tiles;  // The first suits any size fairly well.
};

// The desktop's figures were fitted to an H100. More register tiles gained it 3%, and each costs
// load time. The phones' are estimates, which the tuner corrects.
ComputeUnit compute_unit_of(Family family) {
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

// For one step of a wave along k. A cache line holds eight columns of weights, or a few slices of
// one row.
double cache_lines_touched(const WorkgroupTile& tile, Index wave) {
  constexpr double per_load = 2.6;  // What any load costs besides.
  const RegisterTile& registers = tile.registers;
  const Index columns = std::min(tile.column_threads, wave);
  const Index k_splits = std::max<Index>(wave / (tile.column_threads * tile.row_threads), 1);
  const Index rows = wave / columns;
  const double input = static_cast<double>(registers.rows) * (per_load + static_cast<double>(rows));
  const double weights = static_cast<double>(4 * registers.columns) *
                         (per_load + static_cast<double>(divide_up(columns, 8) * k_splits));
  return static_cast<double>(registers.depth) * (input + weights);
}

// Issuing, loading and waiting overlap, though not wholly.
double expected_cycles(const WorkgroupTile& tile, const GemmSize& size, const ComputeUnit& unit,
                       Index units) {
  constexpr double per_split = 48;  // To add up the partial sums.
  const RegisterTile& registers = tile.registers;
  const Index groups = size.batch * divide_up(size.rows, registers.rows * tile.row_threads) *
                       divide_up(size.columns, registers.columns * tile.column_threads);
  const auto waves =
      static_cast<double>(divide_up(groups, units) * divide_up(registers.threads, unit.wave));
  const auto k_steps = static_cast<double>(
      divide_up(size.taps * divide_up(size.depth, registers.depth), tile.k_splits));
  // In instructions: the multiply-adds, then three for each load and its address.
  const Index sums = registers.rows * registers.columns;
  const auto step_instructions = static_cast<double>(
      registers.depth * (16 * sums + 3 * (registers.rows + 4 * registers.columns)) + 30);
  const auto start_and_finish = static_cast<double>(100 + 60 * sums);

  const double issuing =
      waves * (k_steps * step_instructions + start_and_finish) * unit.instruction;
  const double loading = waves * k_steps * cache_lines_touched(tile, unit.wave) * unit.cache_line;
  const double waiting =
      std::ceil(waves / unit.resident_waves) * ((k_steps + 2) * (unit.latency + step_instructions) +
                                                per_split * static_cast<double>(tile.k_splits));
  return std::hypot(issuing, loading, waiting);
}

RegisterTile fitted(RegisterTile registers, const Traits& traits, Index depth) {
  registers.depth = std::min(registers.depth, depth);
  registers.threads = std::min(registers.threads, traits.group_threads);
  const auto local_bytes = [&] {
    return 16 * registers.rows * registers.columns * registers.threads;
  };
  while (registers.can_split_k && local_bytes() > traits.local_bytes) registers.threads /= 2;
  return registers;
}

}  // namespace

std::vector<WorkgroupTile> rank_gemm_tiles(const GemmSize& size, const Traits& traits,
                                           bool has_static_shapes, bool depth_is_fixed) {
  constexpr std::size_t most_tiles = 13;
  ComputeUnit unit = compute_unit_of(traits.family);
  if (!has_static_shapes) unit.register_tiles.resize(1);
  std::vector<std::pair<double, WorkgroupTile>> rated;
  for (const RegisterTile& usual : unit.register_tiles) {
    const RegisterTile registers = fitted(usual, traits, depth_is_fixed ? size.depth : usual.depth);
    for (Index k_splits = 1; k_splits <= (registers.can_split_k ? registers.threads : 1);
         k_splits *= 2) {
      for (Index columns = 1; k_splits * columns <= registers.threads; columns *= 2) {
        const WorkgroupTile tile{registers, k_splits, registers.threads / k_splits / columns,
                                 columns};
        rated.emplace_back(expected_cycles(tile, size, unit, traits.units), tile);
      }
    }
  }
  std::stable_sort(rated.begin(), rated.end(),
                   [](const auto& a, const auto& b) { return a.first < b.first; });
  std::vector<WorkgroupTile> tiles;
  for (const auto& [cycles, tile] : rated) {
    if (tiles.size() < most_tiles) tiles.push_back(tile);
  }
  return tiles;
}

}  // namespace falconet::gpu
