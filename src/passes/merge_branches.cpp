// Turns a sum of convolutions of one image into one convolution, with the sum of their weights. The
// image itself may be a term too, as it is or scaled and shifted.
//
// RepVGG, MobileOne, RepViT and their kin train in this form, and are often exported in it.
#include <algorithm>
#include <numeric>

#include "passes/passes.h"
#include "passes/rewriter.h"

namespace falconet {
namespace {

// A float convolution that only the sum reads, and whose weights can be added to beforehand.
const Step* find_convolution(const Rewriter& rewriter, ValueId term) {
  const Step* step = rewriter.producer_if<Conv>(term);
  if (step == nullptr || !rewriter.has_one_reader(term)) return nullptr;
  const Program& program = rewriter.program();
  const Conv& conv = *step->as<Conv>();
  const ConstantPtr& weights = program.constant(step->inputs[1]);
  const bool is_known = weights && !blocks_behind(weights) && program.constant(step->inputs[2]);
  const bool is_plain = !conv.transposed && conv.epilogue.empty();
  return is_known && is_plain && is_float(program.dtype(step->inputs[1])) ? step : nullptr;
}

// The tap of `outer` that reads what the first of `inner` does, if it has all of that one's taps.
std::optional<Index> place_within(const WindowAxis& outer, const WindowAxis& inner) {
  const Index offset = outer.pad_before - inner.pad_before;
  const bool is_aligned = outer.stride == inner.stride && offset % outer.dilation == 0 &&
                          (inner.taps == 1 || outer.dilation == inner.dilation);
  if (!is_aligned || offset < 0 || offset + inner.span() > outer.span()) return std::nullopt;
  return offset / outer.dilation;
}

// Adds weights to those of `host`, or gives false if their window does not lie within its own.
bool add_weights(Builder& b, Step& host, Value weights, const Window& window) {
  const Value own = b.value(host.inputs[1]);
  for (int axis = 2; const WindowAxis& outer : host.as<Conv>()->window) {
    const std::optional before = place_within(outer, window.at(static_cast<std::size_t>(axis - 2)));
    if (!before) return false;
    const auto zeros = [&](Index taps) {
      return b.full(own.dtype, with(weights.shape, axis, taps), 0);
    };
    const Index after = outer.taps - *before - weights.shape[axis];
    if (*before + after > 0) weights = b.concat({zeros(*before), weights, zeros(after)}, axis);
    ++axis;
  }
  host.inputs[1] = b.add(own, weights).id;
  return true;
}

void add_bias(Builder& b, Step& host, const Value& bias) {
  host.inputs[2] = b.add(b.value(host.inputs[2]), bias).id;
}

bool absorb_convolution(Builder& b, Step& host, const Step& other) {
  const Conv& conv = *other.as<Conv>();
  if (other.inputs[0] != host.inputs[0] || conv.groups != host.as<Conv>()->groups ||
      !add_weights(b, host, b.value(other.inputs[1]), conv.window)) {
    return false;
  }
  add_bias(b, host, b.value(other.inputs[2]));
  host.absorb_nodes(other);
  return true;
}

// If `term` is some value `op` a constant for each channel, moves on to that value and gives the
// constant. It stops at the host's input.
std::optional<Value> peel(Rewriter& rewriter, Step& host, ValueId& term, Op op) {
  const std::optional operation = Operation::of(rewriter.producer(term));
  if (term == host.inputs[0] || !operation || operation->op != op) return std::nullopt;
  for (std::size_t side = 0; side < 2; ++side) {
    const std::optional rest = operation->arguments.at(side).value;
    const std::optional other = operation->arguments.at(1 - side).value;
    if (!rest || !other) break;
    if (auto amount = constant_along(rewriter.builder(), rewriter.program(), *other, 1)) {
      host.absorb_nodes(*rewriter.producer(term));
      term = *rest;
      return amount;
    }
  }
  return std::nullopt;
}

// The weights with which each channel feeds only itself.
Value diagonal(Builder& b, const Value& factors, Index group_channels) {
  std::vector<Index> numbers(static_cast<std::size_t>(group_channels));
  std::iota(numbers.begin(), numbers.end(), 0);
  const Value inputs = b.integers(numbers);
  const Value is_own = b.map(Op::equal, {b.reshape(inputs, {group_channels, 1}), inputs});
  const Value by_group = b.reshape(factors, {factors.count() / group_channels, group_channels, 1});
  return b.reshape(b.select(is_own, by_group, 0), {factors.count(), group_channels, 1, 1});
}

bool absorb_shortcut(Rewriter& rewriter, Step& host, ValueId term) {
  Builder& b = rewriter.builder();
  const std::optional shift = peel(rewriter, host, term, Op::add);
  const std::optional scale = peel(rewriter, host, term, Op::multiply);
  const Value own = b.value(host.inputs[1]);
  const Index group_channels = own.shape[1];
  // A dense layer adds a plain residual at no cost, and in full precision.
  if (term != host.inputs[0] || (!scale && group_channels > 1)) return false;
  const Value factors = scale ? *scale : b.full(own.dtype, {own.shape[0]}, 1);
  if (!add_weights(b, host, diagonal(b, factors, group_channels), {})) return false;
  if (shift) add_bias(b, host, *shift);
  return true;
}

std::optional<Value> merge_terms(Rewriter& rewriter, const Step& step) {
  const std::optional sum = Operation::of(&step);
  if (!sum || sum->op != Op::add) return std::nullopt;
  for (std::size_t side = 0; side < 2; ++side) {
    const std::optional term = sum->arguments.at(side).value;
    const std::optional other = sum->arguments.at(1 - side).value;
    const Step* first = term && other ? find_convolution(rewriter, *term) : nullptr;
    if (first == nullptr) continue;
    Step host = *first;
    const Step* second = find_convolution(rewriter, *other);
    if (second != nullptr ? absorb_convolution(rewriter.builder(), host, *second)
                          : absorb_shortcut(rewriter, host, *other)) {
      return rewriter.emit_again(std::move(host));
    }
  }
  return std::nullopt;
}

}  // namespace

void merge_branches(Program& program, const PassContext& context) {
  const auto convolves = [](const Step& step) { return step.as<Conv>() != nullptr; };
  if (std::ranges::none_of(program.steps, convolves)) return;
  bool has_merged = false;
  Rewriter::apply(program, context.build, [&](Rewriter& rewriter, const Step& step) {
    std::optional merged = merge_terms(rewriter, step);
    has_merged = has_merged || merged;
    return merged;
  });
  if (has_merged) fold_affine(program, context);  // A normalisation may follow a sum.
}

}  // namespace falconet
