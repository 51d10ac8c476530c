// Runs attention a few heads or rows at a time, when all its scores would not fit the cache.
//
// As with bands, the memory planner gives the pieces' scores one small buffer.
#include <algorithm>

#include "passes/passes.h"
#include "passes/rewriter.h"

namespace falconet {
namespace {

// The share of the cache that a piece's scores take. The keys and values need room too.
constexpr double score_share = 0.3;
// Each piece packs its keys and values again, which so many rows repay.
constexpr Index least_rows = 96;
// Beyond about so many, pieces grow instead, which bounds the plan.
constexpr Index most_pieces = 1024;

// The three steps, over some part of their operands.
struct Attention {
  Step scores;
  Step softmax;
  Step mix;
};

class AttentionCutter {
 public:
  AttentionCutter(Rewriter& rewriter, Index most_scores)
      : rewriter_(rewriter), most_scores_(most_scores) {}

  // `shape` is that of the scores. The axes before `axis` have been cut to one.
  Value emit(const Attention& whole, const Shape& shape, Index axis) {
    const Index rows_axis = shape.rank() - 2;
    if (axis > rows_axis || element_count(shape) <= most_scores_) return emit_piece(whole, shape);
    const Index fitting = std::max<Index>(most_scores_ / (element_count(shape) / shape[axis]), 1);
    Index count = divide_up(shape[axis], fitting);
    if (axis == rows_axis) count = std::clamp<Index>(shape[axis] / least_rows, 1, count);
    std::vector<Value> pieces;
    for (Index number = 0; number < count; ++number) {
      const Range indices = even_part(shape[axis], count, number);
      Attention piece = whole;
      cut_operands(piece.scores, 0, axis, indices);
      cut_operands(piece.mix, 1, axis, indices);
      pieces.push_back(emit(piece, with(shape, axis, indices.size()), axis + 1));
    }
    return rewriter_.builder().concat(pieces, axis);
  }

 private:
  // From input `first` on. The bias is shared by all pieces, and the right side by all rows.
  void cut_operands(Step& product, std::size_t first, Index axis, Range indices) {
    for (std::size_t i = first; i < product.inputs.size(); ++i) {
      const int rank = rewriter_.program().shape(product.inputs[i]).rank();
      const bool is_shared = i == 2 || (i == 1 && axis >= rank - 2);
      if (!is_shared) product.inputs[i] = rewriter_.part_of(product.inputs[i], axis, indices).id;
    }
  }

  Value emit_piece(Attention piece, const Shape& shape) {
    const Index width = rewriter_.program().shape(piece.mix.outputs[0]).back();
    piece.softmax.inputs[0] = rewriter_.emit_part(std::move(piece.scores), shape).id;
    piece.mix.inputs[0] = rewriter_.emit_part(std::move(piece.softmax), shape).id;
    return rewriter_.emit_part(std::move(piece.mix), with(shape, shape.rank() - 1, width));
  }

  Rewriter& rewriter_;
  Index most_scores_;
};

std::optional<Attention> find_attention(const Rewriter& rewriter, const Step& mix) {
  const Step* softmax = rewriter.producer_if<Softmax>(mix.inputs[0]);
  const Step* scores =
      softmax != nullptr ? rewriter.producer_if<MatMul>(softmax->inputs[0]) : nullptr;
  if (scores == nullptr || !rewriter.has_one_reader(mix.inputs[0]) ||
      !rewriter.has_one_reader(softmax->inputs[0]) ||
      softmax->as<Softmax>()->axis != rewriter.program().shape(mix.inputs[0]).rank() - 1) {
    return std::nullopt;
  }
  return Attention{*scores, *softmax, mix};
}

}  // namespace

void cut_attention(Program& program, const PassContext& context) {
  const auto cache_floats =
      static_cast<Index>(context.backend.cache_bytes() / sizeof(float)) * context.threads;
  const auto outgrows_cache = [&](ValueId scores) {
    return program.type(scores).count() > cache_floats;
  };
  const auto is_large_softmax = [&](const Step& step) {
    return step.as<Softmax>() && outgrows_cache(step.inputs[0]);
  };
  if (cache_floats == 0 || std::ranges::none_of(program.steps, is_large_softmax)) return;
  const auto fitting = static_cast<Index>(static_cast<double>(cache_floats) * score_share);
  const auto cut = [&](Rewriter& rewriter, const Step& step) -> std::optional<Value> {
    if (!step.as<MatMul>() || !outgrows_cache(step.inputs[0])) return std::nullopt;
    const std::optional attention = find_attention(rewriter, step);
    if (!attention) return std::nullopt;
    const Shape shape = program.shape(step.inputs[0]);
    const Index most_scores = std::max(fitting, element_count(shape) / most_pieces);
    return AttentionCutter(rewriter, most_scores).emit(*attention, shape, 0);
  };
  Rewriter::apply(program, context.build, cut);
}

}  // namespace falconet
