// A channel shuffle concatenates equal parts and reshapes them apart again. Stacking them along an
// axis of their own instead lets each part be written straight into its shuffled place.
#include <algorithm>

#include "passes/passes.h"
#include "passes/rewriter.h"

namespace falconet {

void stack_parts(Program& program, const PassContext& context) {
  if (!context.backend.scatters_results()) return;
  const auto stack = [&](Rewriter& rewriter, const Step& step) -> std::optional<Value> {
    const Step* concat =
        step.as<Reshape>() != nullptr ? rewriter.producer_if<Concat>(step.inputs[0]) : nullptr;
    if (concat == nullptr || !rewriter.has_one_reader(step.inputs[0])) return std::nullopt;
    const Index axis = concat->as<Concat>()->axis;
    const std::vector<ValueId> inputs(concat->inputs.begin(), concat->inputs.end());
    const Shape part = rewriter.program().shape(inputs[0]);
    const Shape result = rewriter.program().shape(step.outputs[0]);
    const auto is_alike = [&](ValueId input) { return rewriter.program().shape(input) == part; };
    if (result.rank() != part.rank() + 1 || without(result, axis) != part ||
        !std::all_of(inputs.begin(), inputs.end(), is_alike)) {
      return std::nullopt;
    }
    Builder& b = rewriter.builder();
    std::vector<Value> parts;
    parts.reserve(inputs.size());
    for (const ValueId input : inputs) {
      parts.push_back(b.reshape(b.value(input), with(result, axis, 1)));
    }
    return b.concat(parts, axis);
  };
  Rewriter::apply(program, context.build, stack);
}

}  // namespace falconet
