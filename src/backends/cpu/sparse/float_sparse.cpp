// The sparse method for floats.
#include "backends/cpu/gemm/narrow_weights.h"
#include "backends/cpu/sparse/sparse_routine.h"

namespace falconet::cpu {
namespace {

class FloatSparseRoutine final : public SparseRoutine {
 public:
  FloatSparseRoutine(const Convolution& layer, SparseWeights weights, const StepContext& context)
      : SparseRoutine(layer, std::move(weights), context),
        epilogue_(layer.plan_epilogue(context)) {}

  void run(const RunContext& context) const override { run_tiles(context); }
  void prefetch() const override { epilogue_.prefetch(); }

 private:
  void store(const RunContext& context, Matrix<const float> sums, const Position& at,
             Block block) const override {
    store_(sums, block, epilogue_.fused(context, at));
  }

  void finish(const RunContext& context, const Position& at, Block block) const override {
    epilogue_.apply_unfused(context, at, block);
  }

  EpiloguePlan epilogue_;
};

RoutinePtr make_float_sparse(const Convolution& layer, const StepContext& context) {
  if (!context.step.is<Conv, MatMul>() || !SparseWeights::may_suit(layer.group_inputs, context))
    return nullptr;
  const GemmFormat& dense = direct_gemm(layer, context).format();
  const bool is_narrow = context.step.is<MatMul>() && NarrowWeights::suit(context);
  std::optional weights =
      SparseWeights::pack(layer, context, {dense, is_narrow ? DType::f16 : dense.weights});
  if (!weights) return nullptr;
  return std::make_unique<FloatSparseRoutine>(layer, std::move(*weights), context);
}

}  // namespace

extern constinit const ConvolutionMethod float_sparse_method = make_float_sparse;

}  // namespace falconet::cpu
