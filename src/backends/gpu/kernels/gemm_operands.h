// Puts convolutions and matmuls into the one form that the GEMM kernel takes.
#pragma once

#include <vector>

#include "backends/gpu/kernels/access.h"
#include "backends/gpu/kernels/gemm_tiles.h"

namespace falconet::gpu {

/// A convolution's batch is its groups, and its rows are its pixels.
struct GemmOperands {
  explicit GemmOperands(const StepContext& context);

  GemmSize size() const;
  Shape batch() const { return sublist(output.shape, 0, batch_axes); }
  Shape rows() const { return sublist(output.shape, batch_axes, output.shape.rank() - 1); }

  /// Null for a plain GEMM. If set, the last two axes of the rows are height and width.
  const Conv* windowed = nullptr;
  int batch_axes = 0;
  Lanes lanes = Lanes::four;
  bool multiplies_in_half = false;

  Operand input;                  ///< [batch..., rows..., depth]
  Operand weights;                ///< [batch..., taps down and across if windowed, depth, columns]
  Operand output;                 ///< [batch..., rows..., columns]
  std::vector<Operand> epilogue;  ///< The bias and the epilogue's operands, like the output.

 private:
  void take_convolution(const Conv& conv, const StepContext& context);
  void take_matrices(const StepContext& context);
  void merge_rows();
};

}  // namespace falconet::gpu
