// Runs attention a few heads or rows at a time, when all its scores would not fit the cache.
//
// The memory planner then gives the scores of all tiles one small buffer.
#include <algorithm>

#include "passes/rewriter.h"

namespace falconet {
namespace {

// The share of the cache that a tile's scores take. The keys and values need room too.
constexpr double score_share = 0.3;
// Each tile packs its keys and values again, which so many rows repay.
constexpr Index least_rows = 96;
// Beyond about so many, tiles grow instead, which bounds the plan.
constexpr Index most_tiles = 1024;

// The three steps, over some part of their operands.
struct Attention {
  Step scores;
  Step softmax;
  Step output;  // The matmul with V.
};

class AttentionTiler {
 public:
  AttentionTiler(Rewriter& rewriter, Index most_scores)
      : rewriter_(rewriter), most_scores_(most_scores) {}

  // `shape` is that of the scores. The axes before `axis` have been cut to one.
  Value emit(const Attention& whole, const Shape& shape, Index axis) {
    const Index rows_axis = shape.rank() - 2;
    if (axis > rows_axis || element_count(shape) <= most_scores_) return emit_tile(whole, shape);
    const Index fitting = std::max<Index>(most_scores_ / (element_count(shape) / shape[axis]), 1);
    Index count = divide_up(shape[axis], fitting);
    if (axis == rows_axis) count = std::clamp<Index>(shape[axis] / least_rows, 1, count);
    std::vector<Value> tiles;
    for (Index number = 0; number < count; ++number) {
      const Range indices = even_part(shape[axis], count, number);
      Attention tile = whole;
      cut_operands(tile.scores, 0, axis, indices);
      cut_operands(tile.output, 1, axis, indices);
      tiles.push_back(emit(tile, with(shape, axis, indices.size()), axis + 1));
    }
    return rewriter_.builder().concat(tiles, axis);
  }

 private:
  // From input `first` on. The bias is shared by all tiles, and the right side by all rows.
  void cut_operands(Step& matmul, std::size_t first, Index axis, Range indices) {
    for (std::size_t i = first; i < matmul.inputs.size(); ++i) {
      const int rank = rewriter_.program().shape(matmul.inputs[i]).rank();
      const bool is_shared = i == 2 || (i == 1 && axis >= rank - 2);
      if (!is_shared) matmul.inputs[i] = rewriter_.part_of(matmul.inputs[i], axis, indices).id;
    }
  }

  Value emit_tile(Attention tile, const Shape& shape) {
    const Index width = rewriter_.program().shape(tile.output.outputs[0]).back();
    tile.softmax.inputs[0] = rewriter_.emit_part(std::move(tile.scores), shape).id;
    tile.output.inputs[0] = rewriter_.emit_part(std::move(tile.softmax), shape).id;
    return rewriter_.emit_part(std::move(tile.output), with(shape, shape.rank() - 1, width));
  }

  Rewriter& rewriter_;
  Index most_scores_;
};

std::optional<Attention> find_attention(const Rewriter& rewriter, const Step& output) {
  const Step* softmax = rewriter.producer_if<Softmax>(output.inputs[0]);
  const Step* scores =
      softmax != nullptr ? rewriter.producer_if<MatMul>(softmax->inputs[0]) : nullptr;
  if (scores == nullptr || !rewriter.has_one_reader(output.inputs[0]) ||
      !rewriter.has_one_reader(softmax->inputs[0]) ||
      softmax->as<Softmax>()->axis != rewriter.program().shape(output.inputs[0]).rank() - 1) {
    return std::nullopt;
  }
  return Attention{*scores, *softmax, output};
}

}  // namespace

void tile_attention(Program& program, const PassContext& context) {
  const auto cache_floats =
      static_cast<Index>(context.backend.traits().cache_bytes / sizeof(float)) * context.threads;
  const auto outgrows_cache = [&](ValueId scores) {
    return program.type(scores).count() > cache_floats;
  };
  const auto is_large_softmax = [&](const Step& step) {
    return step.as<Softmax>() && outgrows_cache(step.inputs[0]);
  };
  if (cache_floats == 0 || std::ranges::none_of(program.steps, is_large_softmax)) return;
  const auto fitting = static_cast<Index>(static_cast<double>(cache_floats) * score_share);
  const auto cut = [&](Rewriter& rewriter, const Step& step) -> std::optional<Value> {
    if (!outgrows_cache(step.inputs[0])) return std::nullopt;
    const std::optional attention = find_attention(rewriter, step);
    if (!attention) return std::nullopt;
    const Shape shape = program.shape(step.inputs[0]);
    const Index most_scores = std::max(fitting, element_count(shape) / most_tiles);
    return AttentionTiler(rewriter, most_scores).emit(*attention, shape, 0);
  };
  Rewriter::run(program, context, {kinds<MatMul>, cut});
}

}  // namespace falconet
