#include "runtime/size_inputs.h"

#include <algorithm>

#include "core/element.h"
#include "passes/operation.h"

namespace falconet {
namespace {

// Exporters take a handful of steps from an input to the bounds of a slice.
constexpr int most_steps_to_a_size = 16;

// Whether different elements in one of its inputs give different results, if the others stay.
bool is_one_to_one(const Step& step) {
  if (step.is<Reshape, Broadcast, Concat>()) return true;
  const std::optional operation = Operation::of(&step);
  constexpr std::array ops = {Op::cast, Op::negate, Op::add, Op::subtract, Op::multiply};
  return operation && std::ranges::count(ops, operation->op) > 0;
}

// Lowering numbers the results in the order of their steps.
const Step* lowered_producer(const Program& program, ValueId value) {
  const auto step = std::ranges::partition_point(
      program.steps, [&](const Step& each) { return each.outputs[0] < value; });
  return step != program.steps.end() && step->outputs[0] == value ? &*step : nullptr;
}

}  // namespace

std::optional<std::size_t> find_size_input(const Program& program, ValueId value) {
  const auto varies = [&](ValueId input) { return !program.constant(input); };
  for (int steps = 0; steps < most_steps_to_a_size; ++steps) {
    const TensorType& type = program.type(value);
    if (!is_integer(type.dtype) || type.count() > max_rank) break;
    const auto input = std::ranges::find(program.inputs, value);
    if (input != program.inputs.end()) {
      if (type.count() != 1 || steps == 0) break;
      return static_cast<std::size_t>(input - program.inputs.begin());
    }
    const Step* step = lowered_producer(program, value);
    if (!step || !is_one_to_one(*step) || std::ranges::count_if(step->inputs, varies) != 1) break;
    value = *std::ranges::find_if(step->inputs, varies);
  }
  return std::nullopt;
}

}  // namespace falconet
