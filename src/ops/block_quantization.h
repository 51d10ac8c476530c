// Block-quantized weights, for the operators of other families that take them.
#pragma once

#include <optional>

#include "ops/node.h"

namespace falconet {

/// Unpacks the last axis, whose bytes hold fields of `bits` from the lowest up.
Value unpack_fields(Builder& b, const Value& bytes, Index bits);

/// The result of a DequantizeLinear, if it has a constant matrix in blocks along either axis. It
/// comes in the form that a BlockMatMul keeps quantized.
std::optional<Value> dequantize_block_weights(Builder& b, const Node& node);

}  // namespace falconet
