// Matrix multiplications as pointwise convolutions, and the ways to run those that need no weights.
#pragma once

#include "backends/cpu/conv/convolution.h"

namespace falconet::cpu {

/// For a MatMul, IntegerMatMul or BlockMatMul whose right side is one constant matrix.
Convolution describe_matmul(const StepContext& context);

void set_matmul_traits(const StepQuery& query, StepTraits& traits);

/// For a MatMul that NarrowWeights suit.
RoutinePtr make_narrow_matmul(const StepContext& context);

/// For a right side that is computed, or differs between samples. It is packed as it is used. The
/// lines of `right` are its depth, and the channels are its columns.
RoutinePtr make_batched_gemm(const Convolution& matmul, const ImageOperand& right,
                             const StepContext& context);

/// The same without packing the right side. Null where that would be slower.
RoutinePtr make_gemv(const Convolution& matmul, const ImageOperand& right,
                     const StepContext& context);

}  // namespace falconet::cpu
