#include "ir/view.h"

namespace falconet {

std::optional<View> view_of_output(const Primitive& step, const Shape& input_shape, View input,
                                   const Shape& output_shape) {
  if (std::holds_alternative<Reshape>(step)) {
    const std::optional strides = reshaped_strides(input_shape, input.strides, output_shape);
    if (!strides) return std::nullopt;
    input.strides = *strides;
  } else if (const auto* permute = std::get_if<Permute>(&step)) {
    input.strides = permuted(input.strides, permute->order);
  } else if (const auto* slice = std::get_if<Slice>(&step)) {
    input.offset += dot(slice->starts, input.strides);
    for (int axis = 0; axis < input_shape.rank(); ++axis) input.strides[axis] *= slice->steps[axis];
  } else if (std::holds_alternative<Broadcast>(step)) {
    for (int axis = 0; axis < input_shape.rank(); ++axis) {
      if (input_shape[axis] != output_shape[axis]) input.strides[axis] = 0;
    }
  } else {
    return std::nullopt;
  }
  return input;
}

std::optional<View> view_of_input(const Primitive& step, const Shape& input_shape, View output,
                                  const Shape& output_shape) {
  if (const auto* permute = std::get_if<Permute>(&step)) {
    output.strides = permuted(output.strides, inverse(permute->order));
    return output;
  }
  if (!std::holds_alternative<Reshape>(step)) return std::nullopt;
  return view_of_output(step, /*input_shape=*/output_shape, output, /*output_shape=*/input_shape);
}

}  // namespace falconet
