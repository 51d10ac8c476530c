// The product of quantized matrices, for the operators that contain one.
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

/// In float32. A vector of scales or zero points goes with the left's rows or the right's columns.
Value real_product(Builder& b, const Quantized& left, const Quantized& right);

}  // namespace falconet
