// Quantized tensors, for the operators of other families that take them.
#pragma once

#include <optional>

#include "ops/node.h"

namespace falconet {

/// Stands for (integers - zero_point) * scale.
struct Quantized {
  Value integers;
  Value scale;
  std::optional<Value> zero_point;
};

/// Checks that a scale or zero point has an entry for each block along one axis of `x`.
void require_blocks(const Value& parameter, const Value& x, Index axis, Index block);

/// Lines a scale or zero point up with `x`: one for all, one for each index of an axis, or one for
/// each block along it.
Value line_up(Builder& b, const Value& parameter, const Value& x, Index axis, Index block = 0);

/// In float32. The scale and the zero point broadcast to the integers.
Value dequantize(Builder& b, const Quantized& x);

/// To the zero point's type.
Value quantize(Builder& b, const Value& x, const Value& scale, const Value& zero_point);

/// To uint8, over the range of the values and zero.
Quantized quantize_dynamically(Builder& b, const Value& x);

/// These move the channels from and to the last axis, if the node's `channels_last` says so.
Value channels_first(Builder& b, const Node& node, const Value& x);
Value restore_channels(Builder& b, const Node& node, const Value& y);

/// In float32. A vector of scales or zero points goes with the left's rows or the right's columns.
Value dequantized_matmul(Builder& b, const Quantized& left, const Quantized& right);

}  // namespace falconet
