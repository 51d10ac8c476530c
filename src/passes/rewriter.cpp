#include "passes/rewriter.h"

#include <algorithm>
#include <utility>

#include "core/fail.h"

namespace falconet {

void Rewriter::run_all(Program& program, const PassContext& context,
                       std::span<const Rewrite> rewrites) {
  Rewriter rewriter(program, context, rewrites);
  for (Step& step : rewriter.original_steps_) rewriter.visit(step);
  rewriter.finish();
}

Rewriter::Rewriter(Program& program, const PassContext& context, std::span<const Rewrite> rewrites)
    : program_(program),
      backend_(context.backend),
      builder_(program, context.build),
      rewrites_(rewrites),
      is_running_(rewrites.size()),
      original_steps_(std::exchange(program.steps, {})),
      uses_(program.values.size()) {
  kept_.reserve(original_steps_.size());
  for (const ValueId output : program.outputs) {
    ++uses_[output].readers;
    uses_[output].reader_kinds = all_kinds;
  }
  for (Step& step : original_steps_) {
    note_operands(step);
    for (const ValueId input : step.inputs) ++uses_[input].readers;
  }
}

void Rewriter::visit(Step& step) {
  for (ValueId& input : step.inputs) input = resolved(input);
  if (step.outputs.size() == 1 && is_live(step)) {
    for (std::size_t number = 0; number < rewrites_.size(); ++number) {
      const bool applies = (rewrites_[number].root & kind_of(step.primitive)) != 0;
      if (applies && !is_running_[number] && try_rewrite(number, step)) return;
    }
  }
  // A dead step is kept for now as well, since a rewrite may remember its value and revive it.
  for (const ValueId output : step.outputs) uses_[output].position = kept_.size();
  kept_.push_back(&step);
}

bool Rewriter::try_rewrite(std::size_t number, Step& step) {
  const std::size_t first_new = new_steps_.size();
  const std::optional replacement = rewrites_[number].function(*this, step);
  if (!replacement && program_.steps.empty() && new_steps_.size() == first_new) return false;
  adopt_emitted_steps(step);
  if (replacement) {
    const ValueId old = step.outputs[0];
    const ValueId id = resolved(replacement->id);
    ensure(id != old && program_.type(id) == program_.type(old),
           "a rewrite gives another value of the same type and shape");
    add_readers(id, uses_[old].readers);
    add_readers(old, -uses_[old].readers);
    uses_[id].reader_kinds |= uses_[old].reader_kinds;
    uses_[old].replacement = id;
  }
  is_running_[number] = true;
  for (std::size_t i = first_new, end = new_steps_.size(); i < end; ++i) visit(new_steps_[i]);
  is_running_[number] = false;
  return replacement.has_value();
}

void Rewriter::adopt_emitted_steps(const Step& origin) {
  uses_.resize(program_.values.size());
  for (Step& emitted : program_.steps) {
    note_operands(new_steps_.emplace_back(std::move(emitted)));
    new_steps_.back().absorb_nodes(origin);
  }
  program_.steps.clear();
}

void Rewriter::note_operands(Step& step) {
  for (const ValueId input : step.inputs) uses_[input].reader_kinds |= kind_of(step.primitive);
  for (const ValueId output : step.outputs) uses_[output].producer = &step;
}

// Counts references: a step reads its inputs for as long as something reads its output.
void Rewriter::add_readers(ValueId id, Index count) {
  SmallVector<std::pair<ValueId, Index>, 16> pending = {{id, count}};
  for (std::size_t i = 0; i < pending.size(); ++i) {
    Use& use = uses_[resolved(pending[i].first)];
    const bool was_live = use.producer != nullptr && is_live(*use.producer);
    use.readers += pending[i].second;
    if (use.producer == nullptr || is_live(*use.producer) == was_live) continue;
    for (const ValueId input : use.producer->inputs) pending.emplace_back(input, was_live ? -1 : 1);
  }
}

ValueId Rewriter::resolved(ValueId id) const {
  while (const std::optional next = uses_[id].replacement) id = *next;
  return id;
}

bool Rewriter::is_live(const Step& step) const {
  return std::ranges::any_of(step.outputs, [&](ValueId id) { return uses_[id].readers > 0; });
}

void Rewriter::finish() {
  for (ValueId& output : program_.outputs) output = resolved(output);
  if (new_steps_.empty() && kept_.size() == original_steps_.size()) {
    program_.steps = std::move(original_steps_);
    return;
  }
  std::erase_if(kept_, [&](const Step* step) { return !is_live(*step); });
  program_.steps.reserve(kept_.size());
  for (Step* step : kept_) program_.steps.push_back(std::move(*step));
}

const Step* Rewriter::producer(ValueId id) const {
  if (id < uses_.size()) return uses_[id].producer;
  const auto emitted =
      std::ranges::find(program_.steps, id, [](const Step& step) { return step.outputs[0]; });
  return emitted != program_.steps.end() ? &*emitted : nullptr;
}

bool Rewriter::emitted_steps_are_supported() const {
  return std::ranges::all_of(program_.steps, [&](const Step& step) {
    return is_logical(step.primitive) || backend_.supports(program_, step);
  });
}

Value Rewriter::compact_form(ValueId id) {
  if (const ConstantPtr& constant = program_.constant(id)) {
    return builder_.constant(without_repeats(constant));
  }
  const Step* broadcast = producer_if<Broadcast>(id);
  return builder_.value(broadcast != nullptr ? broadcast->inputs[0] : id);
}

Value Rewriter::part_of(ValueId id, Index axis, Range indices) {
  if (const Step* step = producer_if<Concat>(id); step && step->as<Concat>()->axis == axis) {
    Index start = 0;
    for (const ValueId part : step->inputs) {
      const Index end = start + program_.shape(part)[axis];
      if (start == indices.begin && end == indices.end) return builder_.value(part);
      start = end;
    }
  }
  Value compact = compact_form(id);
  if (compact.shape[axis] > 1) {
    compact = builder_.slice(compact, axis, indices.begin, indices.size());
  }
  return builder_.broadcast(compact, with(program_.shape(id), axis, indices.size()));
}

void Rewriter::absorb_nodes_of(const Step& earlier) {
  for (Step& step : program_.steps) step.absorb_nodes(earlier);
}

Value Rewriter::emit_again(Step step, std::optional<DType> dtype) {
  const Value earlier = builder_.value(step.outputs[0]);
  step.outputs = {program_.add_value({{dtype.value_or(earlier.dtype), earlier.shape}})};
  return builder_.value(program_.steps.emplace_back(std::move(step)).outputs[0]);
}

Value Rewriter::emit_part(Step step, const Shape& shape) {
  step.outputs = {program_.add_value({{program_.dtype(step.outputs[0]), shape}})};
  adopt_emitted_steps(step);  // The slices that lead to it.
  note_operands(new_steps_.emplace_back(std::move(step)));
  return builder_.value(new_steps_.back().outputs[0]);
}

}  // namespace falconet
