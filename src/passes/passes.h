// The passes that take a freshly lowered program to one that a back end can compile.
#pragma once

#include <span>
#include <string_view>

#include "backends/backend.h"
#include "ir/builder.h"

namespace falconet {

struct PassContext {
  BuildContext& build;
  const Backend& backend;
  /// Whether producers may write straight into a concatenation, and results over their inputs.
  bool share_memory = true;
  int threads = 1;
  /// If not, work that is cut into one part for each would wait for the slowest.
  bool threads_are_alike = true;
};

/// A pass that only makes a program faster. Each is right with or without the others.
struct Optimization {
  std::string_view name;
  void (*run)(Program& program, const PassContext& context);
};

/// In the order in which they run.
std::span<const Optimization> all_optimizations();

/// Marks what the optimizations must keep exact and runs them. Then lays the program out and plans
/// its memory.
void run_passes(Program& program, const PassContext& context,
                std::span<const Optimization> optimizations);

void mark_exact_products(Program& program, const PassContext& context);

void rejoin_integer_sums(Program& program, const PassContext& context);
void compute_in_integers(Program& program, const PassContext& context);
void fuse_integer_endings(Program& program, const PassContext& context);
void recognize_normalization(Program& program, const PassContext& context);
void hoist_maps(Program& program, const PassContext& context);
void distribute_maps(Program& program, const PassContext& context);
void join_reorderings(Program& program, const PassContext& context);
void simplify_views(Program& program, const PassContext& context);
void stack_parts(Program& program, const PassContext& context);
void fold_padding(Program& program, const PassContext& context);
void fold_affine(Program& program, const PassContext& context);
void merge_branches(Program& program, const PassContext& context);
void fold_space_to_depth(Program& program, const PassContext& context);
void merge_phases(Program& program, const PassContext& context);
void fuse_maps(Program& program, const PassContext& context);
void recognize_activations(Program& program, const PassContext& context);
void fuse_epilogues(Program& program, const PassContext& context);
void run_by_bands(Program& program, const PassContext& context);
void cut_attention(Program& program, const PassContext& context);

void lay_out(Program& program, const PassContext& context);
void plan_memory(Program& program, const PassContext& context);

}  // namespace falconet
