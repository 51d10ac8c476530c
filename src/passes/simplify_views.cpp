// Shortens chains of logical steps, so that the layout pass has fewer reasons to copy.
#include <algorithm>
#include <unordered_map>

#include "passes/passes.h"
#include "passes/rewriter.h"

namespace falconet {
namespace {

// A run of indices along one axis of `source`.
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

// Joins neighbouring parts that were split from one value, as in a CSP block.
std::optional<Value> rejoin_slices(Rewriter& rewriter, const Step& step, Index axis) {
  std::vector<Piece> pieces;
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
  std::vector<Value> parts;
  parts.reserve(pieces.size());
  for (const auto& [source, start, count] : pieces) {
    parts.push_back(rewriter.builder().slice(rewriter.value(source), axis, start, count));
  }
  return rewriter.builder().concat(parts, axis);
}

// Remembers concatenations by their first part. One that extends an earlier one, as in a dense
// block, then contains it, and both share a buffer.
class GrowingConcats {
 public:
  std::optional<Value> extend(Rewriter& rewriter, const Step& step, Index axis) {
    Earlier& earlier = by_first_part_[step.inputs[0]];
    std::optional<Value> result;
    if (earlier.axis == axis && earlier.parts.size() <= step.inputs.size() &&
        std::equal(earlier.parts.begin(), earlier.parts.end(), step.inputs.begin())) {
      std::vector parts = {rewriter.value(earlier.whole)};
      for (const ValueId input : std::span(step.inputs).subspan(earlier.parts.size())) {
        parts.push_back(rewriter.value(input));
      }
      result = rewriter.builder().concat(parts, axis);
    }
    earlier = {axis, step.inputs, result ? result->id : step.outputs[0]};
    return result;
  }

 private:
  struct Earlier {
    Index axis = -1;
    ValueIds parts;
    ValueId whole = 0;
  };

  std::unordered_map<ValueId, Earlier> by_first_part_;
};

}  // namespace

void simplify_views(Program& program, const PassContext& context) {
  GrowingConcats concats;
  const auto simplify = [&](Rewriter& rewriter, const Step& step) -> std::optional<Value> {
    Builder& b = rewriter.builder();
    if (step.as<Reshape>() != nullptr) {
      if (const Step* first = rewriter.producer_if<Reshape>(step.inputs[0])) {
        return b.reshape(b.value(first->inputs[0]), b.value(step.outputs[0]).shape);
      }
    } else if (const auto* second = step.as<Permute>()) {
      if (const Step* first = rewriter.producer_if<Permute>(step.inputs[0])) {
        return b.permute(b.value(first->inputs[0]),
                         permuted(first->as<Permute>()->order, second->order));
      }
    } else if (const auto* concat = step.as<Concat>()) {
      if (std::optional joined = rejoin_slices(rewriter, step, concat->axis)) return joined;
      return concats.extend(rewriter, step, concat->axis);
    }
    return std::nullopt;
  };
  Rewriter::apply(program, context.build, simplify);
}

}  // namespace falconet
