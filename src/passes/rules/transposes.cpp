// Rules that shorten chains of Reshapes and Permutes, so that the layout pass copies less.
#include <algorithm>

#include "passes/rules/rules.h"

namespace falconet {
namespace {

std::optional<Value> merge_reshapes(Rewriter& rewriter, const Step& step) {
  const Step* first = rewriter.producer_if<Reshape>(step.inputs[0]);
  if (first == nullptr) return std::nullopt;
  Builder& b = rewriter.builder();
  return b.reshape(b.value(first->inputs[0]), b.value(step.outputs[0]).shape);
}

std::optional<Value> merge_permutes(Rewriter& rewriter, const Step& step) {
  const Step* first = rewriter.producer_if<Permute>(step.inputs[0]);
  if (first == nullptr) return std::nullopt;
  Builder& b = rewriter.builder();
  return b.permute(b.value(first->inputs[0]),
                   permuted(first->as<Permute>()->order, step.as<Permute>()->order));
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

// A chain of Reshapes and Permutes becomes one Permute of finer axes. Exporters cut an image into
// patches or windows in several rounds, and each Reshape that merges the channels with another axis
// costs a copy. Splitting axes is free, so at most one copy remains.
std::optional<Value> join_transposes(Rewriter& rewriter, const Step& last) {
  constexpr std::size_t longest_chain = 8;
  if ((rewriter.reader_kinds(last.outputs[0]) & kinds<Reshape, Permute>) != 0) return std::nullopt;
  SmallVector<const Step*, longest_chain> chain;
  for (const Step* step = &last;
       step && step->is<Reshape, Permute>() && chain.size() < longest_chain;
       step = rewriter.sole_producer(step->inputs[0])) {
    chain.push_back(step);
  }
  Builder& b = rewriter.builder();
  const Value source = b.value(chain.back()->inputs[0]);
  const auto permutes = std::ranges::count_if(chain, &Step::is<Permute>);
  if (permutes < 2 || source.count() <= 1) return std::nullopt;

  FineAxes axes(source.shape);
  std::ranges::reverse(chain);
  for (const Step* step : chain) {
    const auto* permute = step->as<Permute>();
    if (permute && !axes.permute(b.value(step->inputs[0]).shape, permute->order)) {
      return std::nullopt;
    }
  }
  return b.reshape(axes.transpose(b, source), b.value(last.outputs[0]).shape);
}

}  // namespace

std::span<const Rule> transpose_rules() {
  static constexpr Rule table[] = {
      {"merge_permutes", kinds<Permute>, merge_permutes},
      {"join_transposes", kinds<Reshape, Permute>, join_transposes},
      {"merge_reshapes", kinds<Reshape>, merge_reshapes},
  };
  return table;
}

}  // namespace falconet
