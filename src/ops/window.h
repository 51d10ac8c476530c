// The sliding window of a convolution or a pooling, over any number of spatial axes.
#pragma once

#include <vector>

#include "ops/node.h"

namespace falconet {

struct SlidingWindow {
  std::vector<WindowAxis> axes;
  Shape output_size;

  Shape kernel() const;
};

/// Reads strides, dilations, pads, auto_pad and ceil_mode.
SlidingWindow read_window(const Node& node, const Shape& input_size, const Shape& kernel);

/// Reads strides, dilations, pads, auto_pad, output_padding and output_shape.
SlidingWindow read_transposed_window(const Node& node, const Shape& input_size,
                                     const Shape& kernel);

/// Replaces an axis with two: windows that lie `stride` apart, and their `taps` elements.
Value unfold(Builder& b, const Value& x, Index axis, Index taps, Index stride);

}  // namespace falconet
