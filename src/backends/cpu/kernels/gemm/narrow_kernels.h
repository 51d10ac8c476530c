// The kernels for weights which are held in 16 bits.
#pragma once

#include "backends/cpu/kernels/gemm/block_kernels.h"

namespace falconet::cpu {

/// Some columns of a matrix, as [vector of columns][depth][lane].
struct NarrowColumns {
  const std::byte* data = nullptr;
  Index depth = 0;
  Index columns = 0;
};

namespace kernel {

/// A variant's `from` is the weights' type: f16, bf16 or f32. The arithmetic is in float32.
inline constexpr KernelKind<void(const NarrowColumns&, const float* row, const Epilogue&),
                            LaneFormat>
    gemv_narrow("gemv_narrow");
/// Makes a GEMM's panel of the columns, which are rounded up to whole vectors.
inline constexpr KernelKind<void(const NarrowColumns&, Matrix<float> panel)> widen_panel(
    "widen_panel");

}  // namespace kernel

}  // namespace falconet::cpu
