// Moves a Map above the Permute or Reshape that parts it from its producer, so that the two fuse.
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

bool is_detour(const Step* step) {
  return step != nullptr && (step->as<Reshape>() || step->as<Permute>());
}

// The last of one or two, as in the flattening and the transposition that make an image tokens.
std::optional<Detour> find_detour(const Rewriter& rewriter, const Step& map) {
  for (const ValueId input : map.inputs) {
    const Step* step = rewriter.producer(input);
    if (!is_detour(step)) continue;
    const Step* source = rewriter.producer(step->inputs[0]);
    if (is_detour(source)) source = rewriter.producer(source->inputs[0]);
    if (source != nullptr && (source->as<Map>() || epilogue_of(source->primitive))) {
      const Program& program = rewriter.program();
      return Detour{step->primitive, program.shape(step->inputs[0]), program.shape(input)};
    }
  }
  return std::nullopt;
}

std::optional<Value> hoist(Rewriter& rewriter, const Step& step) {
  const std::optional detour = step.as<Map>() ? find_detour(rewriter, step) : std::nullopt;
  if (!detour) return std::nullopt;
  Builder& b = rewriter.builder();
  std::vector<Value> inputs;
  for (const ValueId input : step.inputs) {
    if (const std::optional source = source_of(rewriter, input, *detour)) {
      inputs.push_back(b.value(*source));
    } else if (detour->is_free()) {
      inputs.push_back(detour->undo(b, rewriter.compact_form(input)));
    } else {
      return std::nullopt;
    }
  }
  const DType dtype = b.value(step.outputs[0]).dtype;
  Value early = b.emit(step.primitive, inputs, {{dtype, detour->before}}).front();
  if (const Step* emitted = rewriter.producer(early.id)) {
    early = hoist(rewriter, Step(*emitted)).value_or(early);
  }
  return b.emit(detour->primitive, {early}, {dtype, detour->after});
}

}  // namespace

void hoist_maps(Program& program, const PassContext& context) {
  Rewriter::apply(program, context.build, &hoist);
}

}  // namespace falconet
