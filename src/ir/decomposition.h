// Expresses a primitive in simpler ones, for a back end that does not support it.
#pragma once

#include "ir/builder.h"

namespace falconet {

bool has_decomposition(const Primitive& primitive);

/// Emits steps that compute the step's one output, to within rounding. The step is as lowering
/// emitted it, with no epilogue. The new steps have no decompositions of their own.
Value decompose(Builder& b, const Step& step);

/// The depth up to which float32 sums the products of two bytes, less their zero points, exactly.
inline constexpr Index exact_float_depth = 256;

/// Multiplies float32 matrices that hold such differences, and gives the exact sums in int32. It
/// takes a float matmul for each `exact_float_depth` of the depth. Shapes are as Builder::matmul's.
Value exact_matmul(Builder& b, const Value& left, const Value& right);

}  // namespace falconet
