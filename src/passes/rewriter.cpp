#include "passes/rewriter.h"

#include <numeric>
#include <utility>

namespace falconet {

Rewriter::Rewriter(Program& program, BuildContext& context)
    : program_(program), builder_(program, context), readers_(program.values.size()) {
  for (const ValueId output : program.outputs) ++readers_[output];
  for (const Step& step : program.steps) {
    for (const ValueId input : step.inputs) ++readers_[input];
  }
}

void Rewriter::apply(Program& program, BuildContext& context, Rule rule) {
  Rewriter rewriter(program, context);
  std::vector<ValueId> replacements(program.values.size());
  std::iota(replacements.begin(), replacements.end(), ValueId{0});

  std::vector<Step> steps = std::exchange(program.steps, {});
  program.steps.reserve(steps.size() * 2);
  for (Step& step : steps) {
    for (ValueId& input : step.inputs) input = replacements[input];
    const std::optional replacement =
        step.outputs.size() == 1 ? rule(rewriter, step) : std::nullopt;
    if (!replacement) {
      rewriter.record_new_steps(program.steps.emplace_back(std::move(step)));
      continue;
    }
    rewriter.record_new_steps(step);
    replacements[step.outputs[0]] = replacement->id;
    rewriter.readers_.resize(program.values.size());
    rewriter.readers_[replacement->id] += rewriter.readers_[step.outputs[0]];
  }
  for (ValueId& output : program.outputs) output = replacements[output];
}

void Rewriter::record_new_steps(const Step& origin) {
  producers_.resize(program_.values.size(), Dataflow::nobody);
  for (; recorded_steps_ < program_.steps.size(); ++recorded_steps_) {
    Step& step = program_.steps[recorded_steps_];
    if (&step != &origin) step.absorb_nodes(origin);
    for (const ValueId output : step.outputs) producers_[output] = recorded_steps_;
  }
}

const Step* Rewriter::producer(ValueId id) const {
  if (id < producers_.size() && producers_[id] != Dataflow::nobody) {
    return &program_.steps[producers_[id]];
  }
  for (const Step& step : std::span(program_.steps).subspan(recorded_steps_)) {
    if (step.outputs[0] == id) return &step;  // The current rule has emitted it.
  }
  return nullptr;
}

Value Rewriter::emit_again(Step step, std::optional<DType> dtype) {
  const Value earlier = value(step.outputs[0]);
  step.outputs = {program_.add_value({{dtype.value_or(earlier.dtype), earlier.shape}})};
  return value(program_.steps.emplace_back(std::move(step)).outputs[0]);
}

Value Rewriter::emit_part(Step step, const Shape& shape) {
  step.outputs = {program_.add_value({{program_.dtype(step.outputs[0]), shape}})};
  record_new_steps(program_.steps.emplace_back(std::move(step)));
  return value(program_.steps.back().outputs[0]);
}

std::optional<Operation> Operation::of(const Step* step) {
  const Map* map = step != nullptr ? step->as<Map>() : nullptr;
  if (map == nullptr) return std::nullopt;
  const Instruction& last = map->expression.back();
  Operation operation{last.op};
  for (std::size_t number = 0; number < argument_count(last.op); ++number) {
    const Instruction& source = map->expression[last.arguments.at(number)];
    if (source.op == Op::operand) {
      operation.arguments.at(number).value = step->inputs[source.arguments[0]];
    } else if (source.op == Op::constant) {
      operation.arguments.at(number).number = source.constant;
    } else {
      return std::nullopt;
    }
  }
  return operation;
}

std::optional<Value> constant_along(Builder& b, const Program& program, ValueId value, Index axis) {
  if (!program.constant(value)) return std::nullopt;
  const Value compact = b.constant(without_repeats(program.constant(value)));
  if (compact.count() != compact.shape[axis]) return std::nullopt;
  return b.broadcast(b.reshape(compact, {compact.count()}), {program.shape(value)[axis]});
}

}  // namespace falconet
