// What Winograd's method in float32 does alike for squares and for lines.
#pragma once

#include "backends/cpu/kernels/winograd/kernels.h"
#include "backends/cpu/winograd/winograd.h"

namespace falconet::cpu {

class FloatWinogradRoutine : public WinogradRoutine {
 public:
  void run(const RunContext& context) const final {
    run_tiles(context, weights_->prepare(context));
  }

 protected:
  FloatWinogradRoutine(const Convolution& convolution, const WinogradTile& tile,
                       const StepContext& context);

  /// A constructor ends with this.
  void pack(const StepContext& context, FunctionRef<void(const WinogradWeightsJob&)> transform);

  WinogradInputJob input_job(const RunContext& context, const InputTile& tile,
                             Matrix<void> positions) const;
  WinogradOutputJob output_job(const RunContext& context, Matrix<const void> positions,
                               const OutputTile& tile) const;
  WinogradDirectJob direct_job(const RunContext& context, const InputTile& inputs,
                               Matrix<const void> weights, const OutputTile& tile) const;

 private:
  void multiply(const GemmJob& job, Matrix<void> products) const final;
  void apply_unfused(const RunContext& context, const OutputTile& tiles,
                     Index dilation) const final;
  WinogradPatch patch_of(const RunContext& context, const InputTile& tile) const;
  Epilogue epilogue_for(const RunContext& context, const OutputTile& tile) const;

  GemmKernel gemm_;
  EpiloguePlan epilogue_;
  std::optional<PackedWeights> weights_;
};

/// Whether the step may take Winograd's method in float32, as far as its type and channels go.
bool suits_float_winograd(const Convolution& convolution, const StepContext& context);

}  // namespace falconet::cpu
