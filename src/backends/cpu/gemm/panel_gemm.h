// GEMMs whose weights are not held as float panels. A few rows each take a GEMV, which reads the
// weights as they are. For more rows, each panel is made in the scratch just before its use.
#pragma once

#include "backends/cpu/gemm/packed_blocks.h"
#include "backends/cpu/gemm/packing.h"

namespace falconet::cpu {

/// Enough rows to repay making a panel many times over, and few enough to stay in the cache.
inline constexpr Index most_rows_for_panel = 256;

/// Some rows of floats, times some columns of the weights.
struct GemmPart {
  Matrix<const float> input;
  Index rows;
  Range columns;  ///< They begin at a multiple of the kernels' lanes.
  /// For the results from this row and column of the part on.
  FunctionRef<Epilogue(Index row, Index column)> epilogue_at;
};

/// Multiplies by a step's block-quantized weights.
class BlockGemm {
 public:
  BlockGemm(const StepContext& context, DequantizeBlocks format);

  const Panels& panels() const { return panels_; }
  std::string name(Index rows) const;
  std::size_t scratch_bytes(Index most_rows) const;
  void multiply(const RunContext& context, const GemmPart& part, int thread) const;

 private:
  GemmKernel gemm_;
  KernelFor<kernel::gemv_blocks> gemv_;
  KernelFor<kernel::dequantize_blocks> dequantize_;
  PackedBlocks weights_;
  Panels panels_;
  Index depth_;
};

/// The same for float weights that are stored as [columns][depth].
class TransposedGemm {
 public:
  explicit TransposedGemm(const StepContext& context);

  const Panels& panels() const { return panels_; }
  static std::string name(Index rows);
  std::size_t scratch_bytes(Index most_rows) const;
  void multiply(const RunContext& context, const GemmPart& part, int thread) const;

 private:
  GemmKernel gemm_;
  KernelFor<kernel::gemv_transposed> gemv_;
  CopyKernels copies_;
  HostOperand weights_;
  Panels panels_;
};

}  // namespace falconet::cpu
