// Pooling over windows and over whole planes.
#include "ops/pooling.h"

#include <algorithm>

#include "ops/arguments.h"
#include "ops/families.h"
#include "ops/idioms.h"
#include "ops/tables.h"
#include "ops/window.h"

namespace falconet {
namespace {

SlidingWindow read_pooling_window(const Node& node, const Value& x) {
  return read_window(node, spatial_size(x), Shape(node.integers("kernel_shape")));
}

// Maxima and averages are separable, so axes beyond two are pooled in turn.
Value pool(Builder& b, const Value& x, PoolOp op, const SlidingWindow& window) {
  const auto& [axes, size] = window;
  if (axes.size() == 1) {
    return squeeze(b, b.pool(unsqueeze(b, x, 2), {op, {WindowAxis{}, axes[0]}}, {1, size[0]}), 2);
  }
  if (axes.size() == 2) return b.pool(x, {op, {axes[0], axes[1]}}, {size[0], size[1]});

  const Shape inner_size = without(size, 0);
  const Index area = element_count(inner_size);
  const Value inner =
      pool(b, join_axes(b, x, 1, 3), op, {{axes.begin() + 1, axes.end()}, inner_size});
  const Value columns = b.reshape(inner, joined(sublist(x.shape, 0, 3), {area}));
  return split_axis(b, b.pool(columns, {op, {axes[0], WindowAxis{}}}, {size[0], area}), 3,
                    inner_size);
}

// With padding under every window, all averages are over the same number of taps.
void pad_under_last_windows(SlidingWindow& window) {
  for (WindowAxis& axis : window.axes) axis.pad_after += axis.stride;
}

void average_pool(Builder& b, const Node& node) {
  node.set_output(0, average_over_windows(b, node, node.input(0)));
}

// For each window and each tap along one axis, the input that it reads. A tap in the padding
// repeats the nearest of its window's real ones.
Value real_tap_sources(Builder& b, const WindowAxis& axis, Index inputs, Index windows) {
  return tabulate(b, {windows, axis.taps}, [&](Index entry) {
    const Index start = entry / axis.taps * axis.stride - axis.pad_before;
    const Index first = divide_up(std::max<Index>(-start, 0), axis.dilation);
    const Index last = divide_down(inputs - 1 - start, axis.dilation);
    const Index tap = std::min(std::max(entry % axis.taps, first), last);
    return std::clamp<Index>(start + tap * axis.dilation, 0, inputs - 1);
  });
}

// For each window and each tap, the place that it reads in a plane of these strides.
Value real_tap_places(Builder& b, const SlidingWindow& window, const Shape& size,
                      const Strides& strides) {
  Value places = b.full(DType::i64, {1, 1}, 0);
  for (Index axis = 0; const WindowAxis& along : window.axes) {
    const Value sources = real_tap_sources(b, along, size[axis], window.output_size[axis]);
    const Value offsets = unsqueeze(b, b.multiply(sources, strides[axis++]), 1);
    const Value sums = b.add(unsqueeze(b, unsqueeze(b, places, 1), 3), offsets);
    places = join_axes(b, join_axes(b, sums, 2, 4), 0, 2);
  }
  return places;
}

// Where in the flattened input each window's first maximum is.
Value maximum_indices(Builder& b, const Value& x, const SlidingWindow& window, bool column_major) {
  const Shape shape = joined(sublist(x.shape, 0, 2), window.output_size);
  if (x.count() == 0) return b.full(DType::i64, shape, 0);
  const Shape size = spatial_size(x);
  Axes order = all_axes(size.rank());
  if (column_major) std::ranges::reverse(order);
  const Value sources = real_tap_places(b, window, size, dense_strides(size));
  const Value numbers = real_tap_places(b, window, size, strides_in_order(size, order));
  const Value planes = join_axes(b, join_axes(b, x, 2, x.rank()), 0, 2);
  const Value tap =
      squeeze(b, b.reduce(b.gather(planes, sources, 1), ReduceOp::arg_maximum, {2}), 2);
  const Value entries = b.add(b.multiply(iota(b, sources.shape[0]), sources.shape[1]), tap);
  const Value starts = b.multiply(positions(b, tap.shape, 0), element_count(size));
  return b.reshape(b.add(starts, b.gather(flatten(b, numbers), entries, 0)), shape);
}

void max_pool(Builder& b, const Node& node) {
  const Value& x = node.input(0);
  const SlidingWindow window = read_pooling_window(node, x);
  const bool column_major = node.flag("storage_order");
  node.set_output(0, pool(b, x, PoolOp::maximum, window));
  if (node.has_output(1)) node.set_output(1, maximum_indices(b, x, window, column_major));
}

void channels_last_max_pool(Builder& b, const Node& node) {
  const Value x = move_axis(b, node.input(0), -1, 1);
  node.set_output(0,
                  move_axis(b, pool(b, x, PoolOp::maximum, read_pooling_window(node, x)), 1, -1));
}

// The p-th root of what `sum` makes of |x| to the power p.
template <typename Sum>
Value p_norm(Builder& b, const Node& node, Sum sum) {
  const Index p = checked_setting(node.integer("p", 2), 1, "p");
  const Value powers = b.map(Op::power, {b.map(Op::absolute, {b.widen(node.input(0))}), p});
  return b.cast(b.map(Op::power, {sum(powers), 1 / static_cast<double>(p)}), node.input(0).dtype);
}

void lp_pool(Builder& b, const Node& node) {
  SlidingWindow window = read_pooling_window(node, node.input(0));
  pad_under_last_windows(window);
  const auto sum = [&](const Value& x) {
    return b.multiply(pool(b, x, PoolOp::padded_average, window), element_count(window.kernel()));
  };
  node.set_output(0, p_norm(b, node, sum));
}

Value reduce_planes(Builder& b, const Value& x, ReduceOp op) {
  require_least_rank(x, 2, "the input");
  return b.reduce(x, op, axes_from(2, x.rank()));
}

template <ReduceOp op>
void global_pool(Builder& b, const Node& node) {
  node.set_output(0, reduce_planes(b, node.input(0), op));
}

void global_lp_pool(Builder& b, const Node& node) {
  const auto sum = [&](const Value& x) { return reduce_planes(b, x, ReduceOp::sum); };
  node.set_output(0, p_norm(b, node, sum));
}

// x / (bias + alpha * the mean of x^2 over `size` neighbouring channels)^beta.
void lrn(Builder& b, const Node& node) {
  const Value x = b.widen(node.input(0));
  const Index size = checked_setting(node.integer("size"), 1, "size");
  const Index area = element_count(spatial_size(x));
  const WindowAxis across{.taps = size, .pad_before = (size - 1) / 2, .pad_after = size / 2};
  const Value squares = b.reshape(square(b, x), {x.shape[0], 1, x.shape[1], area});
  const Value mean =
      b.pool(squares, {PoolOp::padded_average, {across, WindowAxis{}}}, {x.shape[1], area});
  const Value base =
      b.add(b.multiply(b.reshape(mean, x.shape), node.real("alpha", 1e-4F)), node.real("bias", 1));
  const Value y = b.divide(x, b.map(Op::power, {base, node.real("beta", 0.75F)}));
  node.set_output(0, b.cast(y, node.input(0).dtype));
}

}  // namespace

// The specification leaves open whether count_include_pad counts the taps that ceil_mode puts past
// the padding. PyTorch and ONNX Runtime leave them out. PyTorch has no dilated windows, and for
// those ONNX's conformance test counts them.
Value average_over_windows(Builder& b, const Node& node, const Value& x) {
  SlidingWindow window = read_pooling_window(node, x);
  if (!node.flag("count_include_pad")) return pool(b, x, PoolOp::average, window);
  const auto is_dilated = [](const WindowAxis& axis) { return axis.dilation > 1; };
  if (std::ranges::any_of(window.axes, is_dilated)) pad_under_last_windows(window);
  return pool(b, x, PoolOp::padded_average, window);
}

std::span<const Operator> pooling_operators() {
  static constexpr Operator table[] = {
      {"AveragePool", average_pool,
       "With count_include_pad, window positions that ceil_mode puts past the padding count only "
       "if the window "
       "is dilated."},
      {"GlobalAveragePool", global_pool<ReduceOp::mean>},
      {"GlobalLpPool", global_lp_pool},
      {"GlobalMaxPool", global_pool<ReduceOp::maximum>},
      {"LRN", lrn},
      {"LpPool", lp_pool},
      {"MaxPool", max_pool},
      microsoft("NhwcMaxPool", channels_last_max_pool),
  };
  return table;
}

}  // namespace falconet
