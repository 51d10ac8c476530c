// Where a value's elements lie, and how logical steps move through that without copying.
#pragma once

#include <optional>

#include "core/geometry.h"
#include "ir/primitive.h"

namespace falconet {

using BufferId = std::size_t;

struct View {
  BufferId buffer = 0;
  Index offset = 0;  ///< In elements, like the strides.
  Strides strides{};
};

inline bool same_elements(const Shape& shape, const View& a, const View& b) {
  return a.buffer == b.buffer && a.offset == b.offset && same_strides(shape, a.strides, b.strides);
}

/// The view of a logical step's output, given that of its input. Absent where it takes a copy: a
/// Concat, or a Reshape across axes that do not lie one within the other.
std::optional<View> view_of_output(const Primitive& step, const Shape& input_shape, View input,
                                   const Shape& output_shape);

/// The other way, for the steps that keep every element: Reshape and Permute.
std::optional<View> view_of_input(const Primitive& step, const Shape& input_shape, View output,
                                  const Shape& output_shape);

}  // namespace falconet
