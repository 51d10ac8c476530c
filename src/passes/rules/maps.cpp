// Rules that move a Map next to the step that computes its input, so that the two can fuse.
#include <algorithm>
#include <unordered_set>

#include "passes/rules/rules.h"

namespace falconet {
namespace {

Shape without_ones(const Shape& shape) {
  Shape result;
  for (const Index extent : shape) {
    if (extent != 1) result.push_back(extent);
  }
  return result;
}

// A Reshape or Permute between a Map and its producer.
struct Detour {
  Primitive primitive;
  Shape before;
  Shape after;

  // A Reshape that merges or splits axes could cost an operand a copy, or expand a broadcast one.
  bool is_free() const {
    return std::holds_alternative<Permute>(primitive) ||
           without_ones(before) == without_ones(after);
  }

  // Takes back a value of the shape `after`, or the compact form of one.
  Value undo(Builder& b, const Value& x) const {
    if (const auto* permute = std::get_if<Permute>(&primitive)) {
      return b.broadcast(b.permute(x, inverse(permute->order)), before);
    }
    Shape compact = before;
    int axis = 0;
    for (Index& extent : compact) {
      if (extent == 1) continue;
      while (after[axis] == 1) ++axis;
      extent = x.shape[axis++];
    }
    return b.broadcast(b.reshape(x, compact), before);
  }
};

// The value before the detour, if `value` came through it.
std::optional<ValueId> source_of(const Rewriter& rewriter, ValueId value, const Detour& detour) {
  const Step* step = rewriter.producer(value);
  if (step == nullptr || step->primitive != detour.primitive ||
      rewriter.program().shape(step->inputs[0]) != detour.before) {
    return std::nullopt;
  }
  return step->inputs[0];
}

// The detours between an input and the step that the Map could fuse with, from the Map upward. It
// takes two to turn an image into tokens.
std::vector<Detour> find_detours(const Rewriter& rewriter, const Step& map) {
  constexpr std::size_t most_detours = 2;
  const Program& program = rewriter.program();
  for (const ValueId input : map.inputs) {
    std::vector<Detour> detours;
    const Step* step = rewriter.producer(input);
    while (step != nullptr && step->is<Reshape, Permute>() && detours.size() < most_detours) {
      detours.push_back(
          {step->primitive, program.shape(step->inputs[0]), program.shape(step->outputs[0])});
      step = rewriter.producer(step->inputs[0]);
    }
    if (!detours.empty() && step != nullptr && (step->is<Map>() || epilogue_of(step->primitive))) {
      return detours;
    }
  }
  return {};
}

// A Map moves above the Reshapes and Permutes that lie between it and its producer.
std::optional<Value> hoist_map(Rewriter& rewriter, const Step& step) {
  const std::vector detours = find_detours(rewriter, step);
  if (detours.empty()) return std::nullopt;
  Builder& b = rewriter.builder();
  std::vector<Value> inputs;
  for (ValueId input : step.inputs) {
    for (const Detour& detour : detours) {
      const std::optional source = source_of(rewriter, input, detour);
      if (!source && !detour.is_free()) return std::nullopt;
      input = source ? *source : detour.undo(b, rewriter.compact_form(input)).id;
    }
    inputs.push_back(b.value(input));
  }
  const DType dtype = b.value(step.outputs[0]).dtype;
  Value result = b.emit(step.primitive, inputs, {{dtype, detours.back().before}}).front();
  for (auto detour = detours.rbegin(); detour != detours.rend(); ++detour) {
    result = b.emit(detour->primitive, {result}, {dtype, detour->after});
  }
  return result;
}

// Concatenations whose readers all get distributed, so that they disappear.
struct Dissolving : std::unordered_set<ValueId> {};

bool dissolves(Rewriter& rewriter, ValueId value) {
  const Step* concat = rewriter.producer_if<Concat>(value);
  if (concat == nullptr || rewriter.reader_kinds(value) != kinds<Map>) return false;
  const auto can_fuse = [&](ValueId part) {
    return can_take_epilogue(rewriter.sole_producer(part));
  };
  auto& dissolving = rewriter.state<Dissolving>();
  if (!dissolving.contains(value) && std::ranges::all_of(concat->inputs, can_fuse)) {
    dissolving.insert(value);
  }
  return dissolving.contains(value);
}

// A Map of a concatenation of GEMMs applies to each part instead, where it folds into the weights
// or becomes the epilogue.
std::optional<Value> distribute_map(Rewriter& rewriter, const Step& map) {
  const Program& program = rewriter.program();
  const auto* joined =
      std::ranges::find_if(map.inputs, [&](ValueId input) { return dissolves(rewriter, input); });
  // An input from another Map would lose its own chance to fuse.
  const auto can_be_sliced = [&](ValueId input) {
    const Step* producer = rewriter.sole_producer(input);
    return program.dtype(input) == program.dtype(map.outputs[0]) &&
           (producer == nullptr || !producer->is<Map>());
  };
  if (joined == map.inputs.end() || !std::ranges::all_of(map.inputs, can_be_sliced) ||
      !rewriter.backend().traits(program, map).fuses) {
    return std::nullopt;
  }
  Step concat = *rewriter.producer(*joined);
  const Index axis = concat.as<Concat>()->axis;
  for (Index start = 0; ValueId & part : concat.inputs) {
    const TensorType type = program.type(part);
    ValueList inputs;
    for (const ValueId input : map.inputs) {
      inputs.push_back(rewriter.part_of(input, axis, {start, start + type.shape[axis]}));
    }
    part = rewriter.builder().emit(map.primitive, inputs, {type}).front().id;
    start += type.shape[axis];
  }
  const Value result = rewriter.emit_again(std::move(concat));
  rewriter.state<Dissolving>().insert(result.id);
  return result;
}

}  // namespace

std::span<const Rule> map_rules() {
  static constexpr Rule table[] = {
      {"hoist_map", kinds<Map>, hoist_map},
      {"distribute_map", kinds<Map>, distribute_map},
  };
  return table;
}

}  // namespace falconet
