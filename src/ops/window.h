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

/// Marks a tap that lies in the padding.
inline constexpr Index outside = -1;

/// For each output position and then each tap, the row-major input position that it reads.
std::vector<Index> tap_sources(const SlidingWindow& window, const Shape& input_size);

}  // namespace falconet
