// Block-quantized weights, for the operators of other families that take them.
#pragma once

#include <optional>

#include "ops/node.h"

namespace falconet {

/// Whether the node's `accuracy_level` lets its activations be rounded to int8.
bool allows_int8(const Node& node);

/// Unpacks the last axis, whose bytes hold fields of `bits` from the lowest up, to float32.
Value unpack_fields(Builder& b, const Value& bytes, Index bits);

/// The result of a DequantizeLinear, if it has a constant matrix in blocks along either axis. It
/// comes in the form that a BlockMatMul keeps quantized.
std::optional<Value> dequantize_block_weights(Builder& b, const Node& node);

}  // namespace falconet
