#include "core/geometry.h"

#include <algorithm>
#include <cstdlib>
#include <limits>
#include <numeric>

#include "core/fail.h"

namespace falconet {
namespace {

constexpr Index outermost = std::numeric_limits<Index>::max();

// The axes by falling key, and equal keys in their own order. std::stable_sort would allocate.
Axes axes_by_falling(const AxisList& keys) {
  Axes order;
  for (int axis = 0; axis < keys.rank(); ++axis) {
    Index place = order.rank();
    while (place > 0 && keys[order[place - 1]] < keys[axis]) --place;
    order.insert(place, axis);
  }
  return order;
}

// A reshape maps runs of axes onto runs of axes with the same product. Calls `visit` with each
// such pair: the source's axes without those of extent one, and the range of the target's.
template <typename Visit>
void for_each_reshape_group(const Shape& from, const Shape& to, Visit visit) {
  int source = 0;
  for (int target = 0; target < to.rank();) {
    const int first_target = target;
    Axes sources;
    Index source_count = 1;
    Index target_count = to[target++];
    while (source_count != target_count) {
      if (source_count > target_count) {
        target_count *= to[target++];
        continue;
      }
      if (from[source] != 1) sources.push_back(source);
      source_count *= from[source++];
    }
    visit(sources, Range{first_target, target});
  }
}

}  // namespace

Axes all_axes(int rank) {
  Axes axes = Axes::filled(rank, 0);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

AxisList permuted(const AxisList& values, const Axes& order) {
  AxisList result = order;
  for (Index& entry : result) entry = values[entry];
  return result;
}

Axes inverse(const Axes& order) {
  Axes result = order;
  for (int axis = 0; axis < order.rank(); ++axis) result[order[axis]] = axis;
  return result;
}

Axes memory_order(const Shape& shape, const Strides& strides) {
  AxisList keys = shape;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    keys[axis] = shape[axis] == 1 ? outermost : std::abs(strides[axis]);
  }
  return axes_by_falling(keys);
}

Strides strides_in_order(const Shape& shape, const Axes& order) {
  return permuted(dense_strides(permuted(shape, order)), inverse(order));
}

bool same_strides(const Shape& shape, const Strides& a, const Strides& b) {
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] > 1 && a[axis] != b[axis]) return false;
  }
  return true;
}

Range byte_range(const TensorType& type, const Strides& strides) {
  constexpr Index farthest = Index{1} << 56;  // Sums and element sizes cannot overflow it.
  if (type.count() == 0) return {};
  Range reach{0, 1};
  for (int axis = 0; axis < strides.rank(); ++axis) {
    Index distance = 0;
    if (__builtin_mul_overflow(type.shape[axis] - 1, strides[axis], &distance) ||
        distance < reach.size() - farthest || distance > farthest - reach.size()) {
      fail(ErrorCode::invalid_argument, "the shape {} with strides {} is too large to address",
           type.shape, strides);
    }
    (distance < 0 ? reach.begin : reach.end) += distance;
  }
  const auto size = static_cast<Index>(size_of(type.dtype));
  return {reach.begin * size, reach.end * size};
}

Shape broadcast_shapes(const Shape& a, const Shape& b) {
  Shape result = a.rank() >= b.rank() ? a : b;
  const Shape& shorter = a.rank() >= b.rank() ? b : a;
  for (int axis = 0; axis < shorter.rank(); ++axis) {
    Index& extent = result[axis + result.rank() - shorter.rank()];
    if (extent == 1) {
      extent = shorter[axis];
    } else if (shorter[axis] != 1 && shorter[axis] != extent) {
      fail(ErrorCode::invalid_argument, "the shapes {} and {} do not broadcast", a, b);
    }
  }
  return result;
}

std::optional<Strides> reshaped_strides(const Shape& from, const Strides& strides,
                                        const Shape& to) {
  if (element_count(from) == 0) return dense_strides(to);
  Strides result = to;
  bool expressible = true;
  for_each_reshape_group(from, to, [&](const Axes& sources, Range targets) {
    for (int i = 1; i < sources.rank(); ++i) {
      expressible &= strides[sources[i - 1]] == strides[sources[i]] * from[sources[i]];
    }
    Index stride = sources.empty() ? 1 : strides[sources.back()];
    for (Index axis = targets.end - 1; axis >= targets.begin; --axis) {
      result[axis] = stride;
      stride *= to[axis];
    }
  });
  return expressible ? std::optional(result) : std::nullopt;
}

Strides strides_for_reshaped_copy(const Shape& from, const Strides& strides, const Shape& to) {
  if (element_count(from) == 0) return dense_strides(to);
  AxisList keys = to;
  for_each_reshape_group(from, to, [&](const Axes& sources, Range targets) {
    Index smallest = outermost;
    for (const Index axis : sources) {
      if (strides[axis] != 0) smallest = std::min(smallest, std::abs(strides[axis]));
    }
    std::fill(keys.begin() + targets.begin, keys.begin() + targets.end, smallest);
  });
  return strides_in_order(to, axes_by_falling(keys));
}

Shape merge_axes(const Shape& shape, std::span<Strides> strides, int least_rank) {
  const Axes order = memory_order(shape, strides.front());
  Shape extents;
  Axes kept;  // The innermost original axis of each merged one.
  for (const Index axis : order) {
    if (shape[axis] == 1) continue;
    const auto continues = [&](const Strides& operand) {
      return operand[kept.back()] == operand[axis] * shape[axis];
    };
    if (!kept.empty() && std::all_of(strides.begin(), strides.end(), continues)) {
      extents.back() *= shape[axis];
      kept.back() = axis;
    } else {
      extents.push_back(shape[axis]);
      kept.push_back(axis);
    }
  }
  for (Strides& operand : strides) {
    operand = permuted(operand, kept);
    while (operand.rank() < least_rank) operand.insert(0, 0);
  }
  while (extents.rank() < least_rank) extents.insert(0, 1);
  return extents;
}

}  // namespace falconet
