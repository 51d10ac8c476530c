#include "passes/rewriter.h"

#include <numeric>
#include <utility>

namespace falconet {

Rewriter::Rewriter(Program& program, BuildContext& context)
    : program_(program),
      builder_(program, context),
      old_steps_(std::exchange(program.steps, {})),
      readers_(program.values.size()),
      producers_(program.values.size(), Dataflow::nobody) {
  order_.reserve(old_steps_.size());
  for (const ValueId output : program.outputs) ++readers_[output];
  for (const Step& step : old_steps_) {
    for (const ValueId input : step.inputs) ++readers_[input];
  }
}

void Rewriter::apply(Program& program, BuildContext& context, Rule rule) {
  Rewriter rewriter(program, context);
  rewriter.rewrite(rule);
  rewriter.merge_steps();
}

void Rewriter::rewrite(Rule rule) {
  std::vector<ValueId> replacements(program_.values.size());
  std::iota(replacements.begin(), replacements.end(), ValueId{0});
  std::size_t number = 0;
  for (Step& step : old_steps_) {
    for (ValueId& input : step.inputs) input = replacements[input];
    const std::optional replacement = step.outputs.size() == 1 ? rule(*this, step) : std::nullopt;
    if (recorded_steps_ != program_.steps.size()) record_new_steps(step);
    if (replacement) {
      replacements[step.outputs[0]] = replacement->id;
      readers_.resize(program_.values.size());
      readers_[replacement->id] += readers_[step.outputs[0]];
    } else {
      keep(number);
    }
    ++number;
  }
  for (ValueId& output : program_.outputs) output = replacements[output];
}

void Rewriter::keep(std::size_t number) {
  order_.push_back(number);
  for (const ValueId output : step_numbered(number).outputs) producers_[output] = number;
}

void Rewriter::record_new_steps(const Step& origin) {
  producers_.resize(program_.values.size(), Dataflow::nobody);
  for (; recorded_steps_ < program_.steps.size(); ++recorded_steps_) {
    Step& step = program_.steps[recorded_steps_];
    if (&step != &origin) step.absorb_nodes(origin);
    keep(old_steps_.size() + recorded_steps_);
  }
}

void Rewriter::merge_steps() {
  if (program_.steps.empty() && order_.size() == old_steps_.size()) {
    program_.steps = std::move(old_steps_);
    return;
  }
  std::vector<Step> merged;
  merged.reserve(order_.size());
  for (const std::size_t number : order_) {
    const std::size_t old_count = old_steps_.size();
    merged.push_back(
        std::move(number < old_count ? old_steps_[number] : program_.steps[number - old_count]));
  }
  program_.steps = std::move(merged);
}

const Step& Rewriter::step_numbered(std::size_t number) const {
  const std::size_t old_count = old_steps_.size();
  return number < old_count ? old_steps_[number] : program_.steps[number - old_count];
}

const Step* Rewriter::producer(ValueId id) const {
  if (id < producers_.size() && producers_[id] != Dataflow::nobody) {
    return &step_numbered(producers_[id]);
  }
  for (const Step& step : std::span(program_.steps).subspan(recorded_steps_)) {
    if (step.outputs[0] == id) return &step;  // The current rule has emitted it.
  }
  return nullptr;
}

Value Rewriter::part_of(ValueId id, Index axis, Range indices) {
  if (const Step* step = producer_if<Concat>(id); step && step->as<Concat>()->axis == axis) {
    Index start = 0;
    for (const ValueId part : step->inputs) {
      const Index end = start + program_.shape(part)[axis];
      if (start == indices.begin && end == indices.end) return value(part);
      start = end;
    }
  }
  Value compact = compact_form(id);
  if (compact.shape[axis] > 1)
    compact = builder_.slice(compact, axis, indices.begin, indices.size());
  return builder_.broadcast(compact, with(program_.shape(id), axis, indices.size()));
}

Value Rewriter::compact_form(ValueId id) {
  if (const ConstantPtr& constant = program_.constant(id)) {
    return builder_.constant(without_repeats(constant));
  }
  const Step* repeat = producer_if<Broadcast>(id);
  return value(repeat != nullptr ? repeat->inputs[0] : id);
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

std::optional<Value> constant_along(Builder& b, const Program& program,
                                    const Operation::Argument& argument, Index axis,
                                    const Value& like) {
  if (argument.value) return constant_along(b, program, *argument.value, axis);
  return b.full(like.dtype, like.shape, argument.number);
}

}  // namespace falconet
