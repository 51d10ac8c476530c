#include "passes/passes.h"

#include <algorithm>

#include "ir/decomposition.h"
#include "passes/rules/rules.h"

namespace falconet {
namespace {

void decompose_unsupported(Program& program, const PassContext& context) {
  const auto must_decompose = [&](const Step& step) {
    return has_decomposition(step.primitive) && !context.backend.supports(program, step);
  };
  if (std::ranges::none_of(program.steps, must_decompose)) return;
  const auto replace = [&](Rewriter& rewriter, const Step& step) {
    return must_decompose(step) ? std::optional(decompose(rewriter.builder(), step)) : std::nullopt;
  };
  Rewriter::run(program, context, {all_kinds, replace});
}

void apply_rules(Phase phase, Program& program, const PassContext& context) {
  std::vector<Rewriter::Rewrite> enabled;
  for (const auto family : rule_families) {
    for (const Rule& rule : family()) {
      if (rule.phase == phase && context.is_enabled(rule.name)) {
        enabled.push_back({rule.root, rule.function});
      }
    }
  }
  Rewriter::run_all(program, context, enabled);
}

void optimize(Program& program, const PassContext& context) {
  mark_exact_gemms(program, context);  // Before anything is folded into weights.
  if (auto* pass = compute_in_integers.find(); pass && context.is_enabled("compute_in_integers")) {
    pass(program, context);
  }
  apply_rules(Phase::recognize, program, context);
  apply_rules(Phase::simplify, program, context);
  if (context.is_enabled("fuse_maps")) fuse_maps(program, context);
  apply_rules(Phase::fuse, program, context);
  if (context.is_enabled("tile_convolutions")) tile_convolutions(program, context);
  if (context.is_enabled("tile_attention")) tile_attention(program, context);
}

}  // namespace

void run_passes(Program& program, const PassContext& context) {
  remove_dead_steps(program);
  decompose_unsupported(program, context);
  if (context.backend.traits().optimizes) optimize(program, context);
  lay_out(program, context);
  plan_memory(program, context);
}

}  // namespace falconet
