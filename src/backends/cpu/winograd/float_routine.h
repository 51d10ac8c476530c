// What Winograd's method for floats does alike for squares and for lines.
#pragma once

#include "backends/cpu/kernels/winograd/kernels.h"
#include "backends/cpu/winograd/winograd.h"

namespace falconet::cpu {

/// `T` is the type of the input, the output and all between them.
template <typename T>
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

  WinogradInputJob<T> input_job(const RunContext& context, const InputTile& tile,
                                Matrix<void> positions) const;
  WinogradOutputJob<T> output_job(const RunContext& context, Matrix<const void> positions,
                                  const OutputTile& tile) const;
  WinogradDirectJob<T> direct_job(const RunContext& context, const InputTile& inputs,
                                  Matrix<const void> weights, const OutputTile& tile) const;

 private:
  void multiply(const GemmJob& job, Matrix<void> products) const final;
  void apply_unfused(const RunContext& context, const OutputTile& tiles,
                     Index dilation) const final;
  WinogradPatch<T> patch_of(const RunContext& context, const InputTile& tile) const;
  BasicEpilogue<T> epilogue_for(const RunContext& context, const OutputTile& tile) const;

  BasicGemmKernel<T> gemm_;
  EpiloguePlan epilogue_;
  std::optional<PackedWeights> weights_;
};

extern template class FloatWinogradRoutine<float>;
extern template class FloatWinogradRoutine<Float16>;

/// Whether the step may take Winograd's method with this GEMM, as far as its types and channels go.
bool suits_float_winograd(const Convolution& convolution, const GemmFormat& format,
                          const StepContext& context);

}  // namespace falconet::cpu
