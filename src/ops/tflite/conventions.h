// What TFLite's operators have in common: fused activations, padding, and quantization.
#pragma once

#include <string_view>

#include "ir/idioms.h"
#include "ops/arguments.h"
#include "ops/families.h"
#include "ops/tflite/orientation.h"
#include "ops/window.h"

namespace falconet::tflite {

/// For an operator that ONNX defines with the same inputs, attributes and result.
void lower_as_onnx(Builder& b, const Node& node, std::string_view name);

/// Applies the function that the attribute `activation` names. Without one, gives `x`.
Value activate(Builder& b, const Node& node, const Value& x);

/// Whether the attribute `padding` is SAME rather than VALID.
bool pads_to_same_size(const Node& node);

/// Reads padding, and strides and dilations by the axes' letters: "hw" or "dhw".
SlidingWindow read_sliding_window(const Node& node, const Shape& input_size, const Shape& kernel);

/// The scale and the zero point in a node's attributes, lined up with a tensor of `shape`.
struct Encoding {
  Value scale;
  Value zero_point;  ///< Of the type that is asked for.
};
Encoding read_encoding(Builder& b, const Node& node, const Shape& shape, DType dtype);

}  // namespace falconet::tflite
