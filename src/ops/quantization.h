// Quantized tensors, for the operators of other families that take them.
#pragma once

#include <optional>

#include "ir/builder.h"

namespace falconet {

/// Stands for (integers - zero_point) * scale.
struct Quantized {
  Value integers;
  Value scale;
  std::optional<Value> zero_point;
};

/// In float32. The scale and the zero point broadcast to the integers.
Value dequantize(Builder& b, const Quantized& x);

/// In float32. A vector of scales or zero points goes with the left's rows or the right's columns.
Value real_product(Builder& b, const Quantized& left, const Quantized& right);

}  // namespace falconet
