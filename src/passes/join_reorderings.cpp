// Makes a chain of reshapes and transpositions one transposition of finer axes.
//
// Exporters cut an image into patches or windows in several rounds, and a reshape that merges the
// channels with another axis costs a copy each time. Splitting axes is free, so at most one
// remains.
#include <algorithm>

#include "passes/passes.h"
#include "passes/rewriter.h"

namespace falconet {
namespace {

bool reorders(const Step* step) {
  return step != nullptr && (step->as<Reshape>() || step->as<Permute>());
}

// The source's axes, split as far as the chain needs, in their present order.
class FineAxes {
 public:
  explicit FineAxes(const Shape& source) {
    const Strides strides = dense_strides(source);
    for (int axis = 0; axis < source.rank(); ++axis) {
      if (source[axis] > 1) axes_.push_back({source[axis], strides[axis]});
    }
  }

  // Follows a Permute of an operand of this shape. Fails if that cuts across the axes.
  bool permute(const Shape& shape, const Axes& order) {
    std::vector<std::vector<Axis>> groups;
    auto next = axes_.begin();
    for (Index left : shape) {
      std::vector<Axis>& group = groups.emplace_back();
      while (left > 1) {
        const Index extent = std::min(left, next->extent);
        if (left % extent != 0 || next->extent % extent != 0) return false;
        left /= extent;
        next->extent /= extent;
        group.push_back({extent, next->stride * next->extent});
        if (next->extent == 1) ++next;
      }
    }
    axes_.clear();
    for (const Index axis : order) {
      const std::vector<Axis>& group = groups[static_cast<std::size_t>(axis)];
      axes_.insert(axes_.end(), group.begin(), group.end());
    }
    return std::ssize(axes_) <= max_rank;
  }

  Value transpose(Builder& b, const Value& source) const {
    Axes order;
    Shape split = Shape::filled(static_cast<int>(axes_.size()), 1);
    for (const Axis& axis : axes_) {
      const auto is_outer = [&](const Axis& other) { return other.stride > axis.stride; };
      order.push_back(std::ranges::count_if(axes_, is_outer));
      split[order.back()] = axis.extent;
    }
    return b.permute(b.reshape(source, split), order);
  }

 private:
  struct Axis {
    Index extent;
    Index stride;  // In a dense source.
  };

  std::vector<Axis> axes_;
};

std::optional<Value> join(Rewriter& rewriter, const Step& last) {
  constexpr std::size_t longest_chain = 8;
  std::vector chain = {&last};
  while (chain.size() < longest_chain && rewriter.has_one_reader(chain.back()->inputs[0]) &&
         reorders(rewriter.producer(chain.back()->inputs[0]))) {
    chain.push_back(rewriter.producer(chain.back()->inputs[0]));
  }
  const Value source = rewriter.value(chain.back()->inputs[0]);
  const auto permutes =
      std::ranges::count_if(chain, [](const Step* step) { return step->as<Permute>(); });
  if (permutes < 2 || source.count() <= 1) return std::nullopt;

  FineAxes axes(source.shape);
  for (auto step = chain.rbegin(); step != chain.rend(); ++step) {
    const auto* permute = (*step)->as<Permute>();
    if (permute && !axes.permute(rewriter.program().shape((*step)->inputs[0]), permute->order)) {
      return std::nullopt;
    }
  }
  Builder& b = rewriter.builder();
  const Shape shape = b.value(last.outputs[0]).shape;
  return b.reshape(axes.transpose(b, source), shape);
}

}  // namespace

void join_reorderings(Program& program, const PassContext& context) {
  std::vector<bool> is_reordered(program.values.size());
  for (const Step& step : program.steps) {
    if (reorders(&step)) is_reordered[step.inputs[0]] = true;
  }
  Rewriter::apply(program, context.build, [&](Rewriter& rewriter, const Step& step) {
    return reorders(&step) && !is_reordered[step.outputs[0]] ? join(rewriter, step) : std::nullopt;
  });
}

}  // namespace falconet
