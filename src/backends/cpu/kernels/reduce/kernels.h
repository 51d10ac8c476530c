// The kernels that reduce along an axis: sums, extremes, softmax and layer normalization.
#pragma once

#include "backends/cpu/kernels/operands.h"

namespace falconet::cpu {

/// A block from one matrix to another, which may be the same.
struct BlockJob {
  Matrix<const float> input{};
  Matrix<float> output{};
  Block block{};
};

struct NormalizeJob {
  BlockJob rows{};
  const float* scale = nullptr;
  const float* bias = nullptr;
  float epsilon = 0;
  bool centered = true;  ///< False for RMS normalization.
};

using BlockKernel = Kernel<void(const BlockJob&)>;

namespace kernel {

// These two have a variant for each `op`: add, minimum and maximum. They accumulate into what the
// output holds already.

/// Each row goes into the first element of the output's row.
inline constexpr KernelKind<void(const BlockJob&)> reduce_rows("reduce_rows");
/// Each column goes into the output's first row.
inline constexpr KernelKind<void(const BlockJob&)> reduce_columns("reduce_columns");

/// For rows of at least `max_lanes`.
inline constexpr KernelKind<void(const BlockJob&)> softmax_rows("softmax_rows");
inline constexpr KernelKind<void(const BlockJob&)> softmax_columns("softmax_columns");
inline constexpr KernelKind<void(const NormalizeJob&)> normalize("normalize");

}  // namespace kernel

}  // namespace falconet::cpu
