// The passes that take a freshly lowered program to one that a back end can compile.
#pragma once

#include <functional>
#include <string_view>

#include "backends/backend.h"
#include "ir/builder.h"
#include "passes/unroll.h"

namespace falconet {

/// Says whether the optimization of this name may run. Each rule, and each pass that only makes a
/// program faster, is correct with or without the others.
using OptimizationFilter = std::function<bool(std::string_view name)>;

struct PassContext {
  BuildContext& build;
  const Backend& backend;
  const OptimizationFilter& is_enabled;
  /// Whether producers may write straight into a concatenation, and results over their inputs.
  bool share_memory = true;
  int threads = 1;
  /// False on big.LITTLE cores, where equal partitions would wait for the slowest thread.
  bool threads_are_alike = true;
  /// Set if the program holds one copy of a repeated layer.
  const Repetition* repetition = nullptr;
};

/// Decomposes what the back end lacks, and applies the optimizations that keep within a layer.
void rewrite(Program& program, const PassContext& context);
/// Follows `rewrite`, and `unroll` if layers repeat: tiles, lays out and plans memory.
void arrange(Program& program, const PassContext& context);

void mark_exact_gemms(Program& program, const PassContext& context);
void compute_in_integers(Program& program, const PassContext& context);
void fuse_maps(Program& program, const PassContext& context);
void tile_convolutions(Program& program, const PassContext& context);
void store_halves(Program& program, const PassContext& context);
void lay_out(Program& program, const PassContext& context);
void plan_memory(Program& program, const PassContext& context);

}  // namespace falconet
