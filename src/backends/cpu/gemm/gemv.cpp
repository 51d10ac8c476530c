// GEMV: up to three rows times a computed matrix that is not packed, such as a decoder's KV cache.
#include "backends/cpu/gemm/matmul.h"
#include "backends/cpu/parallel_loop.h"

namespace falconet::cpu {
namespace {

class GemvRoutine final : public Routine {
 public:
  GemvRoutine(const Convolution& matmul, ImageOperand right, const StepContext& context)
      : left_(matmul.input),
        right_(std::move(right)),
        epilogue_(matmul.plan_epilogue(context)),
        rows_(matmul.width),
        depth_(matmul.group_inputs) {
    const bool is_transposed =
        right_.channel_stride != 1 || (matmul.group_outputs == 1 && right_.line_stride == 1);
    gemv_ = context.kernels.find(is_transposed ? kernel::gemv_transposed : kernel::gemv);
    stride_ = is_transposed ? right_.channel_stride : right_.line_stride;
    kernel = is_transposed ? "gemv transposed" : "gemv row-major";
    const Index lanes = context.kernels.find(kernel::gemm_f32).format().lanes;
    const double cycles = static_cast<double>(matmul.samples() * rows_ * depth_) *
                          static_cast<double>(2 * divide_up(matmul.group_outputs, lanes));
    tasks_ = {matmul.samples(), matmul.group_outputs, 4 * lanes,
              task_count(cycles, context.threads())};
  }

  void run(const RunContext& context) const override {
    tasks_.run(context, [&](Index sample, Range columns, int /*thread*/) {
      const float* right = right_.image<const float>(context, {sample, 0, 0, columns.begin}).data;
      for (Index row = 0; row < rows_; ++row) {
        gemv_({.vector = left_.image<const float>(context, {sample, 0, row}).data,
               .matrix = {right, stride_},
               .depth = depth_,
               .columns = columns.size(),
               .epilogue = epilogue_.fused(context, {sample, 0, row, columns.begin})});
      }
      epilogue_.apply_unfused(context, {sample, 0, 0, columns.begin}, {rows_, columns.size()});
    });
  }

 private:
  ImageOperand left_;
  ImageOperand right_;
  EpiloguePlan epilogue_;
  Index rows_;
  Index depth_;
  Kernel<void(const GemvJob&)> gemv_;
  Index stride_;
  ParallelLoop tasks_;
};

}  // namespace

RoutinePtr make_gemv(const Convolution& matmul, const ImageOperand& right,
                     const StepContext& context) {
  if (matmul.width > most_gemv_rows || (right.channel_stride != 1 && right.line_stride != 1)) {
    return nullptr;
  }
  return std::make_unique<GemvRoutine>(matmul, right, context);
}

}  // namespace falconet::cpu
