// The kernels for matrices of float64 or wide integers.
#pragma once

#include <cstddef>

#include "backends/cpu/kernels/operands.h"

namespace falconet::cpu {

/// `left * right + bias`. Strides count elements.
struct TypedGemmJob {
  Matrix<const std::byte> left{};
  Matrix<const std::byte> right{};
  const std::byte* bias = nullptr;
  Matrix<std::byte> output{};
  Block block{};  ///< Of the output.
  Index depth = 0;
};

namespace kernel {

/// Has variants `from` float64, int32 and int64.
inline constexpr KernelKind<void(const TypedGemmJob&)> typed_gemm("typed_gemm");
/// Of a dense square matrix, which it overwrites.
inline constexpr KernelKind<double(double* matrix, Index size)> determinant("determinant");

}  // namespace kernel

}  // namespace falconet::cpu
