// The variants of `kernel::integer_gemm` for an instruction set whose usual one packs int16
// weights.
//
// A matmul has few rows for each weight, so it gains from weights of half the size.
#pragma once

#include "backends/cpu/kernels/kernel.h"

namespace falconet::cpu {

/// Widens each byte of weights as it loads it.
inline constexpr KernelVariant byte_weights{.from = DType::i8, .to = DType::i16};

/// Multiplies bytes, and adds each two products in int16. That is exact only for weights of at most
/// this magnitude, which is what a quantizer's `reduce_range` is for.
inline constexpr KernelVariant seven_bit_weights{.from = DType::i8, .to = DType::i8};
inline constexpr int largest_seven_bit_weight = 64;

}  // namespace falconet::cpu
