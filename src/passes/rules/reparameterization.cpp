// Structural reparameterization: a sum of convolutions of one image becomes one convolution, with
// the sum of their weights. The image itself may be a term too, as it is or scaled and shifted.
//
// RepVGG, MobileOne, RepViT and their kin train in this form, and are often exported in it.
#include "passes/rules/rules.h"

namespace falconet {
namespace {

// A float convolution that only the sum reads, and whose weights can be added to beforehand.
const Step* find_convolution(const Rewriter& rewriter, ValueId term) {
  const Step* step = rewriter.sole_producer(term);
  const Conv* conv = step != nullptr ? step->as<Conv>() : nullptr;
  if (conv == nullptr || conv->transposed || conv->exact) return nullptr;
  const Program& program = rewriter.program();
  const bool is_known = program.constant(step->inputs[1]) && program.constant(step->inputs[2]);
  return is_known && is_float(program.dtype(term)) ? step : nullptr;
}

// The tap of `outer` that reads what the first of `inner` does, if it has all of that one's taps.
std::optional<Index> place_within(const WindowAxis& outer, const WindowAxis& inner) {
  const Index offset = outer.pad_before - inner.pad_before;
  const bool is_aligned = outer.stride == inner.stride && offset % outer.dilation == 0 &&
                          (inner.taps == 1 || outer.dilation == inner.dilation);
  if (!is_aligned || offset < 0 || offset + inner.span() > outer.span()) return std::nullopt;
  return offset / outer.dilation;
}

// Adds a smaller filter to the taps from `corner` on. The other taps are only copied.
Value add_at(Builder& b, const Value& filter, const Value& part, const AxisList& corner,
             int axis = 0) {
  if (axis == filter.rank()) return b.add(filter, part);
  const Index before = corner[axis];
  const Index count = part.shape[axis];
  const Index after = filter.shape[axis] - before - count;
  if (before + after == 0) return add_at(b, filter, part, corner, axis + 1);
  const Value sum = add_at(b, b.slice(filter, axis, before, count), part, corner, axis + 1);
  return b.concat(
      {b.slice(filter, axis, 0, before), sum, b.slice(filter, axis, before + count, after)}, axis);
}

// The weights with which each channel feeds only itself. In a square matrix, a row's worth of
// zeros lies between one element of the diagonal and the next.
Value diagonal(Builder& b, const Value& factors, Index side) {
  const Index groups = factors.count() / side;
  const Value zeros = b.full(factors.dtype, {groups, side, side}, 0);
  const Value spaced = b.concat({b.reshape(factors, {groups, side, 1}), zeros}, 2);
  const Value squares = b.slice(b.reshape(spaced, {groups, side * (side + 1)}), 1, 0, side * side);
  return b.reshape(squares, {factors.count(), side, 1, 1});
}

// The other term of the sum, as a convolution of the trunk's image.
struct Branch {
  Window window;
  Value weights;
  Value bias;
};

std::optional<Branch> as_sibling(Builder& b, Step& trunk, const Step& other) {
  const Conv& conv = *other.as<Conv>();
  if (other.inputs[0] != trunk.inputs[0] || conv.groups != trunk.as<Conv>()->groups) {
    return std::nullopt;
  }
  trunk.absorb_nodes(other);
  return Branch{conv.window, b.value(other.inputs[1]), b.value(other.inputs[2])};
}

// Follows scales and shifts from `term` back to the trunk's image.
std::optional<Branch> as_shortcut(Rewriter& rewriter, Step& trunk, ValueId term) {
  Builder& b = rewriter.builder();
  const Value bias = b.value(trunk.inputs[2]);
  const Index group_channels = b.value(trunk.inputs[1]).shape[1];
  // A dense layer adds a plain residual at no cost, and in full precision.
  if (term == trunk.inputs[0] && group_channels > 1) return std::nullopt;
  Value scale = b.full(bias.dtype, bias.shape, 1);
  Value shift = b.full(bias.dtype, bias.shape, 0);
  while (term != trunk.inputs[0]) {
    const std::optional operation = Operation::of(rewriter.producer(term));
    if (!operation || !rewriter.has_one_reader(term) ||
        (operation->op != Op::add && operation->op != Op::multiply)) {
      return std::nullopt;
    }
    trunk.absorb_nodes(*rewriter.producer(term));
    auto [rest, other, unused] = operation->arguments;
    if (!rest.value || rewriter.program().constant(*rest.value)) std::swap(rest, other);
    // A bare factor may come from a size, and would then have the weights packed for each one.
    if (!rest.value || (!other.value && operation->op == Op::multiply)) return std::nullopt;
    const std::optional amount = foldable_amount(rewriter, {operation->op, {rest, other}}, 1, bias);
    if (!amount) return std::nullopt;
    if (operation->op == Op::multiply) {
      scale = b.multiply(scale, *amount);
    } else {
      shift = b.add(shift, b.multiply(scale, *amount));
    }
    term = *rest.value;
  }
  return Branch{{}, diagonal(b, scale, group_channels), shift};
}

std::optional<Value> merge_into(Rewriter& rewriter, ValueId term, ValueId other) {
  const Step* first = find_convolution(rewriter, term);
  if (first == nullptr) return std::nullopt;
  Builder& b = rewriter.builder();
  Step trunk = *first;
  const Step* second = find_convolution(rewriter, other);
  const std::optional branch =
      second != nullptr ? as_sibling(b, trunk, *second) : as_shortcut(rewriter, trunk, other);
  if (!branch) return std::nullopt;
  const Window& window = trunk.as<Conv>()->window;
  const std::optional top = place_within(window[0], branch->window[0]);
  const std::optional left = place_within(window[1], branch->window[1]);
  if (!top || !left) return std::nullopt;
  trunk.inputs[1] = add_at(b, b.value(trunk.inputs[1]), branch->weights, {0, 0, *top, *left}).id;
  trunk.inputs[2] = b.add(b.value(trunk.inputs[2]), branch->bias).id;
  return rewriter.emit_again(std::move(trunk));
}

std::optional<Value> reparameterize(Rewriter& rewriter, const Step& step) {
  const std::optional sum = Operation::of(&step);
  if (!sum || sum->op != Op::add) return std::nullopt;
  return sum->either_way([&](const Operation& terms) {
    const auto& [first, second, unused] = terms.arguments;
    return first.value && second.value ? merge_into(rewriter, *first.value, *second.value)
                                       : std::nullopt;
  });
}

}  // namespace

std::span<const Rule> reparameterization_rules() {
  static constexpr Rule table[] = {
      {"reparameterize", kinds<Map>, reparameterize},
  };
  return table;
}

}  // namespace falconet
