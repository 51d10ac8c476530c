// GEMV with a matrix that is not packed: up to three rows times it, as with a decoder's KV cache,
// or it times one column.
#include <array>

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
    const Index lanes = context.kernels.find(kernel::gemm<float>).format().lanes;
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

// A GEMM would use one lane of each vector. So the column serves as the kernel's vector, the left
// side as its transposed matrix, and the results that lie one below another as its row.
class ColumnGemvRoutine final : public Routine {
 public:
  static bool suits(const Convolution& matmul, const ImageOperand& right) {
    const auto is_dense = [](const ImageOperand& column) { return column.pixel_stride == 1; };
    return matmul.group_outputs == 1 && right.line_stride == 1 &&
           std::ranges::all_of(matmul.epilogue_operands, is_dense);
  }

  ColumnGemvRoutine(const Convolution& matmul, ImageOperand right, const StepContext& context)
      : left_(matmul.input),
        right_(std::move(right)),
        epilogue_(matmul.plan_epilogue(context)),
        depth_(matmul.group_inputs),
        gemv_(context.kernels.find(kernel::gemv_transposed)) {
    kernel = "gemv by a column";
    const Index lanes = context.kernels.find(kernel::gemm<float>).format().lanes;
    const double cycles = static_cast<double>(matmul.samples() * matmul.width) *
                          static_cast<double>(2 * divide_up(depth_, lanes));
    tasks_ = {matmul.samples(), matmul.width, rows_at_once, task_count(cycles, context.threads())};
  }

  void run(const RunContext& context) const override {
    tasks_.run(context, [&](Index sample, Range rows, int /*thread*/) {
      std::array<float, rows_at_once> biases{};  // The kernel reads one for each result.
      biases.fill(*epilogue_.fused(context, {}).bias);
      for (Index row = rows.begin; row < rows.end; row += rows_at_once) {
        const Position at{sample, 0, row};
        GemvJob job{.vector = right_.image<const float>(context, {sample}).data,
                    .matrix = {left_.image<const float>(context, at).data, left_.pixel_stride},
                    .depth = depth_,
                    .columns = std::min(rows_at_once, rows.end - row),
                    .epilogue = epilogue_.fused(context, at)};
        job.epilogue.bias = biases.data();
        gemv_(job);
      }
      epilogue_.apply_unfused(context, {sample, 0, rows.begin}, {rows.size(), 1});
    });
  }

 private:
  static constexpr Index rows_at_once = 64;

  ImageOperand left_;
  ImageOperand right_;
  EpiloguePlan epilogue_;
  Index depth_;
  Kernel<void(const GemvJob&)> gemv_;
  ParallelLoop tasks_;
};

}  // namespace

RoutinePtr make_gemv(const Convolution& matmul, const ImageOperand& right,
                     const StepContext& context) {
  if (matmul.width > most_gemv_rows) {
    if (!ColumnGemvRoutine::suits(matmul, right)) return nullptr;
    return std::make_unique<ColumnGemvRoutine>(matmul, right, context);
  }
  if (right.channel_stride != 1 && right.line_stride != 1) return nullptr;
  return std::make_unique<GemvRoutine>(matmul, right, context);
}

}  // namespace falconet::cpu
