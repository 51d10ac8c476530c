// Rules for concatenations, which let producers write in place where a copy would be needed.
#include <algorithm>
#include <unordered_map>

#include "passes/rules/rules.h"

namespace falconet {
namespace {

// A range of indices along one axis of `source`.
struct Piece {
  ValueId source;
  Index start;
  Index count;
};

Piece as_piece(const Rewriter& rewriter, ValueId value, Index axis) {
  const Shape& shape = rewriter.program().shape(value);
  if (const Step* step = rewriter.producer_if<Slice>(value)) {
    const Slice& slice = *step->as<Slice>();
    const bool only_this_axis =
        without(rewriter.program().shape(step->inputs[0]), axis) == without(shape, axis);
    if (only_this_axis && slice.steps == AxisList::filled(shape.rank(), 1)) {
      return {step->inputs[0], slice.starts[axis], shape[axis]};
    }
  }
  return {value, 0, shape[axis]};
}

// Neighbouring parts that were split from one value, as in a CSP block, become one slice.
std::optional<Value> rejoin_slices(Rewriter& rewriter, const Step& step) {
  const Index axis = step.as<Concat>()->axis;
  SmallVector<Piece, 4> pieces;
  for (const ValueId input : step.inputs) {
    const Piece piece = as_piece(rewriter, input, axis);
    if (!pieces.empty() && pieces.back().source == piece.source &&
        pieces.back().start + pieces.back().count == piece.start) {
      pieces.back().count += piece.count;
    } else {
      pieces.push_back(piece);
    }
  }
  if (pieces.size() == step.inputs.size()) return std::nullopt;
  Builder& b = rewriter.builder();
  ValueList parts;
  for (const auto& [source, start, count] : pieces) {
    parts.push_back(b.slice(b.value(source), axis, start, count));
  }
  return b.concat(parts, axis);
}

struct EarlierConcat {
  Index axis = -1;
  ValueIds parts;
  ValueId result = 0;
};

// A concatenation that extends an earlier one, as in a dense block, contains that one instead of
// its parts. Both then share a buffer.
std::optional<Value> nest_concats(Rewriter& rewriter, const Step& step) {
  const Index axis = step.as<Concat>()->axis;
  auto& by_first_part = rewriter.state<std::unordered_map<ValueId, EarlierConcat>>();
  EarlierConcat& earlier = by_first_part[step.inputs[0]];
  std::optional<Value> nested;
  if (earlier.axis == axis && earlier.parts.size() <= step.inputs.size() &&
      std::equal(earlier.parts.begin(), earlier.parts.end(), step.inputs.begin())) {
    Builder& b = rewriter.builder();
    ValueList parts = {b.value(earlier.result)};
    for (const ValueId input : std::span(step.inputs).subspan(earlier.parts.size())) {
      parts.push_back(b.value(input));
    }
    nested = b.concat(parts, axis);
  }
  earlier = {axis, step.inputs, nested ? nested->id : step.outputs[0]};
  return nested;
}

// A channel shuffle concatenates equal parts and reshapes them apart again. Stacked along an axis
// of their own instead, they can be written straight into their shuffled places.
std::optional<Value> stack_shuffled_parts(Rewriter& rewriter, const Step& step) {
  const Step* concat = rewriter.sole_producer(step.inputs[0]);
  if (concat == nullptr || !concat->is<Concat>() || !rewriter.backend().traits().scatters_outputs) {
    return std::nullopt;
  }
  Builder& b = rewriter.builder();
  const Index axis = concat->as<Concat>()->axis;
  const Shape shape = b.value(step.outputs[0]).shape;
  const auto is_a_layer = [&](ValueId part) {
    return shape.rank() == b.value(part).rank() + 1 && b.value(part).shape == without(shape, axis);
  };
  if (!std::ranges::all_of(concat->inputs, is_a_layer)) return std::nullopt;
  ValueList parts;
  for (const ValueId part : concat->inputs) {
    parts.push_back(b.reshape(b.value(part), with(shape, axis, 1)));
  }
  return b.concat(parts, axis);
}

}  // namespace

std::span<const Rule> concat_rules() {
  static constexpr Rule table[] = {
      {"rejoin_slices", kinds<Concat>, rejoin_slices},
      {"nest_concats", kinds<Concat>, nest_concats},
      {"stack_shuffled_parts", kinds<Reshape>, stack_shuffled_parts},
  };
  return table;
}

}  // namespace falconet
