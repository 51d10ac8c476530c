// The arithmetic of shapes and strides: orders of axes, zero-copy reshapes, coalescing loops.
#pragma once

#include <optional>
#include <span>

#include "core/arithmetic.h"
#include "falconet/dtype.h"
#include "falconet/shape.h"

namespace falconet {

/// Axis numbers: a permutation, or a sorted subset.
using Axes = AxisList;

struct TensorType {
  DType dtype = DType::f32;
  Shape shape{};

  Index count() const { return element_count(shape); }
  std::size_t bytes() const { return static_cast<std::size_t>(count()) * size_of(dtype); }
  friend bool operator==(const TensorType&, const TensorType&) = default;
};

/// 0, 1, ..., rank - 1.
Axes all_axes(int rank);

/// `values[order[0]], values[order[1]], ...`
AxisList permuted(const AxisList& values, const Axes& order);

Axes inverse(const Axes& order);

/// The axes from the largest stride to the smallest. Axes of extent one, whose strides mean
/// nothing, come first.
Axes memory_order(const Shape& shape, const Strides& strides);

/// The strides of a contiguous tensor whose axes nest in `order`, outermost first.
Strides strides_in_order(const Shape& shape, const Axes& order);

/// Whether two sets of strides lead to the same elements.
bool same_strides(const Shape& shape, const Strides& a, const Strides& b);

inline bool is_dense(const Shape& shape, const Strides& strides) {
  return element_count(shape) == 0 || same_strides(shape, strides, dense_strides(shape));
}

/// The smallest range of bytes that holds every element, counted from the first element. Throws if
/// that is too long to address.
Range byte_range(const TensorType& type, const Strides& strides);

/// The shape that NumPy's broadcasting gives.
Shape broadcast_shapes(const Shape& a, const Shape& b);

/// The strides that show the same elements under the shape `to`, if there are any.
std::optional<Strides> reshaped_strides(const Shape& from, const Strides& strides, const Shape& to);

/// Contiguous strides for a copy in the shape `to` that keep the source's order as far as the
/// reshape allows: shuffled channels that were innermost stay innermost.
Strides strides_for_reshaped_copy(const Shape& from, const Strides& strides, const Shape& to);

/// Rewrites a loop over `shape` with as few axes as all operands' `strides` allow, in the memory
/// order of the first operand, and pads it in front to `least_rank`. Returns the new extents.
Shape merge_axes(const Shape& shape, std::span<Strides> strides, int least_rank = 1);

/// The offset of the element that comes at `position` when `shape` is counted in row-major order.
/// Strides past the shape's rank are ignored.
inline Index offset_at(Index position, const Shape& shape, const Strides& strides) {
  Index offset = 0;
  for (int axis = shape.rank() - 1; axis > 0; --axis) {
    offset += position % shape[axis] * strides[axis];
    position /= shape[axis];
  }
  return shape.empty() ? 0 : offset + position * strides[0];
}

/// Steps `index` to the next row-major position in `shape`. After the last, gives false.
inline bool advance(AxisList& index, const Shape& shape) {
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    if (++index[axis] < shape[axis]) return true;
    index[axis] = 0;
  }
  return false;
}

inline Index dot(const AxisList& index, const Strides& strides) {
  Index offset = 0;
  for (int axis = 0; axis < index.rank(); ++axis) offset += index[axis] * strides[axis];
  return offset;
}

/// The entries from `begin` up to `end`.
inline AxisList sublist(const AxisList& values, Index begin, Index end) {
  return AxisList(std::span(values.begin() + begin, values.begin() + end));
}

inline AxisList without(AxisList values, Index axis) {
  values.erase(axis);
  return values;
}

inline AxisList with(AxisList values, Index axis, Index value) {
  values[axis] = value;
  return values;
}

}  // namespace falconet
