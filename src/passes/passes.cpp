#include "passes/passes.h"

#include <algorithm>

#include "core/feature.h"
#include "ir/decomposition.h"
#include "passes/restore_atan2.h"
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

// Most values were only on the way to others, and a plan may be kept for long.
void remove_dead_values(Program& program) {
  std::vector<ValueId> new_ids(program.values.size(), Dataflow::nobody);
  std::size_t count = 0;
  const auto renumber = [&](auto& ids) {
    for (ValueId& id : ids) {
      if (new_ids[id] == Dataflow::nobody) new_ids[id] = count++;
      id = new_ids[id];
    }
  };
  renumber(program.inputs);
  renumber(program.outputs);
  for (Step& step : program.steps) {
    renumber(step.inputs);
    renumber(step.outputs);
  }
  std::vector<ProgramValue> kept(count);
  for (ValueId id = 0; id < new_ids.size(); ++id) {
    if (new_ids[id] != Dataflow::nobody) kept[new_ids[id]] = std::move(program.values[id]);
  }
  program.values = std::move(kept);
  program.steps.shrink_to_fit();
}

void optimize(Program& program, const PassContext& context) {
  mark_exact_gemms(program, context);  // Before anything is folded into weights.
  if (feature::int8.is_built && context.is_enabled("compute_in_integers")) {
    compute_in_integers(program, context);
  }
  apply_rules(Phase::recognize, program, context);
  apply_rules(Phase::simplify, program, context);
  if (context.is_enabled("fuse_maps")) fuse_maps(program, context);
  apply_rules(Phase::fuse, program, context);
}

}  // namespace

void rewrite(Program& program, const PassContext& context) {
  remove_dead_steps(program);
  if (feature::all_types.is_built) restore_atan2(program, context);
  decompose_unsupported(program, context);
  if (context.backend.traits().optimizes) optimize(program, context);
}

void arrange(Program& program, const PassContext& context) {
  if (context.backend.traits().optimizes && context.is_enabled("tile_convolutions")) {
    tile_convolutions(program, context);
  }
  if (feature::halves.is_built && context.backend.traits().stores_halves &&
      context.is_enabled("store_halves")) {
    store_halves(program, context);
  }
  lay_out(program, context);
  // Unrolling has dropped most of them already.
  if (context.repetition == nullptr) remove_dead_values(program);
  plan_memory(program, context);
}

}  // namespace falconet
