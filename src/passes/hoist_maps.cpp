// Moves a Map above the Permutes or Reshapes that part it from its producer, so that the two fuse.
#include "passes/passes.h"
#include "passes/rewriter.h"

namespace falconet {
namespace {

Shape without_ones(const Shape& shape) {
  Shape result;
  for (const Index extent : shape) {
    if (extent != 1) result.push_back(extent);
  }
  return result;
}

// A logical step that keeps every element, and the way back through it.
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

// The detours between an input and the step that the Map could fuse with, from the Map upward. Two
// are what make an image tokens.
std::vector<Detour> find_detours(const Rewriter& rewriter, const Step& map) {
  constexpr std::size_t most_detours = 2;
  const Program& program = rewriter.program();
  for (const ValueId input : map.inputs) {
    std::vector<Detour> detours;
    const Step* step = rewriter.producer(input);
    while (step != nullptr && (step->as<Reshape>() || step->as<Permute>()) &&
           detours.size() < most_detours) {
      detours.push_back(
          {step->primitive, program.shape(step->inputs[0]), program.shape(step->outputs[0])});
      step = rewriter.producer(step->inputs[0]);
    }
    if (!detours.empty() && step != nullptr && (step->as<Map>() || epilogue_of(step->primitive))) {
      return detours;
    }
  }
  return {};
}

std::optional<Value> hoist(Rewriter& rewriter, const Step& step) {
  const std::vector detours = step.as<Map>() ? find_detours(rewriter, step) : std::vector<Detour>{};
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

}  // namespace

void hoist_maps(Program& program, const PassContext& context) {
  Rewriter::apply(program, context.build, &hoist);
}

}  // namespace falconet
