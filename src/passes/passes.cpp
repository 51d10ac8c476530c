#include "passes/passes.h"

#include <array>

namespace falconet {

std::span<const Optimization> all_optimizations() {
  static constexpr std::array optimizations = {
      Optimization{"rejoin_integer_sums", rejoin_integer_sums},
      Optimization{"compute_in_integers", compute_in_integers},
      Optimization{"fuse_integer_endings", fuse_integer_endings},
      Optimization{"recognize_normalization", recognize_normalization},
      Optimization{"hoist_maps", hoist_maps},
      Optimization{"distribute_maps", distribute_maps},
      Optimization{"join_reorderings", join_reorderings},
      Optimization{"simplify_views", simplify_views},
      Optimization{"stack_parts", stack_parts},
      Optimization{"fold_padding", fold_padding},
      Optimization{"fold_affine", fold_affine},
      Optimization{"merge_branches", merge_branches},
      Optimization{"fold_space_to_depth", fold_space_to_depth},
      Optimization{"merge_phases", merge_phases},
      Optimization{"fuse_maps", fuse_maps},
      Optimization{"recognize_activations", recognize_activations},
      Optimization{"fuse_epilogues", fuse_epilogues},
      Optimization{"run_by_bands", run_by_bands},
      Optimization{"cut_attention", cut_attention},
  };
  return optimizations;
}

void run_passes(Program& program, const PassContext& context,
                std::span<const Optimization> optimizations) {
  remove_dead_steps(program);
  if (context.backend.wants_optimization()) mark_exact_products(program, context);
  for (const Optimization& optimization : optimizations) {
    optimization.run(program, context);
    remove_dead_steps(program);
  }
  lay_out(program, context);
  plan_memory(program, context);
}

}  // namespace falconet
