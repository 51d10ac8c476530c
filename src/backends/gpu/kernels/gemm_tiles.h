// Tile sizes for the GEMM kernel, ranked by a cost model.
#pragma once

#include <vector>

#include "backends/gpu/traits.h"

namespace falconet::gpu {

/// For each of `batch` GEMMs, rows by columns. Columns and depth count slices of four.
struct GemmSize {
  Index batch = 1;
  Index rows = 1;
  Index columns = 1;
  Index taps = 1;
  Index depth = 1;  ///< Of each tap.
};

/// What one thread computes. This much is compiled into the kernel.
struct RegisterTile {
  Index rows = 1;
  Index columns = 1;
  Index depth = 1;  ///< Slices in one step of the loop along k.
  Index threads = 64;
  bool can_split_k = false;  ///< Whether threads may share a sum, through local memory.
};

/// What one group computes: its threads lie along k (split-K), the rows and the columns.
struct WorkgroupTile {
  RegisterTile registers;
  Index k_splits = 1;
  Index row_threads = 1;
  Index column_threads = 1;
};

/// The tiles worth trying, the likeliest first. With dynamic shapes all have the same register
/// tile, which depends only on the depth of a constant weight.
std::vector<WorkgroupTile> rank_gemm_tiles(const GemmSize& size, const Traits& traits,
                                           bool has_static_shapes, bool depth_is_fixed);

}  // namespace falconet::gpu
