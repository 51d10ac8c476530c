// The sparse method for int8. Dot products need neighbouring channels, which scattered weights
// lack, so it multiplies in float32. That is exact for these sums, and as fast as int16.
#include "backends/cpu/integers/requantization.h"
#include "backends/cpu/sparse/sparse_routine.h"

namespace falconet::cpu {
namespace {

class IntegerSparseRoutine final : public SparseRoutine {
 public:
  IntegerSparseRoutine(const Convolution& layer, SparseWeights weights, RequantizationPlan epilogue,
                       const StepContext& context)
      : SparseRoutine(layer, std::move(weights), context),
        requantize_(context.kernels.find(kernel::requantize_floats)),
        epilogue_(std::move(epilogue)) {
    epilogue_.claim_scratch(scratch);
    kernel = "int8 " + kernel;
  }

  void run(const RunContext& context) const override {
    epilogue_.prepare(context);
    run_tiles(context);
  }

 private:
  void store(const RunContext& context, Matrix<const float> sums, const Position& at,
             Block block) const override {
    alignas(memory_alignment) float pixels[most_sparse_pixels * window_columns];
    store_(sums, {sums.stride, round_up(block.columns, max_lanes)},
           {.output = {pixels, 0, window_columns}});
    requantize_({pixels, window_columns}, block, epilogue_.fused(context, at));
  }

  KernelFor<kernel::requantize_floats> requantize_;
  RequantizationPlan epilogue_;
};

RoutinePtr make_integer_sparse(const Convolution& layer, const StepContext& context) {
  if (!context.step.is<IntegerConv, IntegerMatMul>() ||
      !SparseWeights::may_suit(layer.group_inputs, context)) {
    return nullptr;
  }
  const GemmFormat& dense = context.kernels.find(kernel::integer_gemm).format();
  RequantizationPlan epilogue(layer, DType::u8, context);
  std::optional weights =
      SparseWeights::pack(layer, context, {dense, dense.weights}, epilogue.weight_zero_points());
  if (!weights) return nullptr;
  return std::make_unique<IntegerSparseRoutine>(layer, std::move(*weights), std::move(epilogue),
                                                context);
}

}  // namespace

extern constinit const ConvolutionMethod integer_sparse_method = make_integer_sparse;

}  // namespace falconet::cpu
