// Batched GEMM, whose right side is packed as it is used, as in attention.
#include <algorithm>

#include "backends/cpu/gemm/matmul.h"
#include "backends/cpu/gemm/panel_gemm.h"
#include "backends/cpu/parallel_loop.h"
#include "backends/cpu/strided_copy.h"
#include "core/fail.h"

namespace falconet::cpu {
namespace {

// Enough rows to repay packing a panel, and few enough to stay in cache while the panels pass.
constexpr Index most_block_rows = 384;
constexpr Index least_block_rows = 24;

class BatchedGemmRoutine final : public Routine {
 public:
  BatchedGemmRoutine(const Convolution& matmul, ImageOperand right, const StepContext& context)
      : left_(matmul.input),
        right_(std::move(right)),
        gemm_(context.kernels.find(kernel::gemm<float>)),
        epilogue_(matmul.plan_epilogue(context, /*kernel_scales=*/true)),
        panels_(gemm_.format(), matmul.group_outputs),
        rows_(matmul.width),
        depth_(matmul.group_inputs),
        row_blocks_(row_block_count(matmul, context)),
        pack_whole_(packing(context, panels_.width())),
        pack_rest_(packing(context, (panels_.columns - 1) % panels_.width() + 1)) {
    kernel = message("batched gemm {}x{}", panels_.tile_pixels, panels_.width());
    scratch.per_thread = TensorType{DType::f32, {depth_, panels_.job_width()}}.bytes();
    const double cycles =
        (panels_.cycles * static_cast<double>(rows_) + static_cast<double>(panels_.columns)) *
        static_cast<double>(depth_ * matmul.samples());
    tasks_ = {matmul.samples() * row_blocks_, panels_.columns, panels_.width(),
              task_count(cycles, context.threads())};
  }

  void run(const RunContext& context) const override {
    tasks_.run(context, [&](Index row_block, Range columns, int thread) {
      const Range rows = even_part(rows_, row_blocks_, row_block % row_blocks_);
      const Index width = panels_.job_width();
      for (Index column = columns.begin; column < columns.end; column += width) {
        multiply(context, {row_block / row_blocks_, 0, rows.begin, column},
                 {rows.size(), std::min(width, columns.end - column)},
                 context.scratch_of<float>(thread));
      }
    });
  }

 private:
  // Few samples of few panels are also cut by rows, to give every thread some work.
  Index row_block_count(const Convolution& matmul, const StepContext& context) const {
    const Index for_threads = context.threads() / (matmul.samples() * panels_.count());
    return std::max(divide_up(rows_, most_block_rows),
                    std::min(for_threads, rows_ / least_block_rows));
  }

  StridedCopy packing(const StepContext& context, Index columns) const {
    return {CopyKernels(context.kernels),
            {DType::f32, {depth_, columns}},
            {right_.line_stride, right_.channel_stride},
            {round_up(columns, panels_.format.lanes), 1}};
  }

  void multiply(const RunContext& context, const Position& at, Block block, float* panels) const {
    for (Index column = 0; column < block.columns; column += panels_.width()) {
      const Index count = std::min(panels_.width(), block.columns - column);
      const Index row = round_up(count, panels_.format.lanes);
      float* const panel = panels + column * depth_;
      if (row != count) std::fill_n(panel, row * depth_, 0.0F);
      (count == panels_.width() ? pack_whole_ : pack_rest_)
          .run_here(right_.address(context, {at.sample, 0, 0, at.channel + column}), panel);
    }
    const auto left = left_.image<const float>(context, {at.sample, 0, at.x});
    gemm_(panel_job({left.data, left.pixel_stride}, block, depth_, panels_, panels),
          epilogue_.fused(context, at));
    epilogue_.apply_unfused(context, at, block);
  }

  ImageOperand left_;
  ImageOperand right_;
  GemmKernel gemm_;
  EpiloguePlan epilogue_;
  Panels panels_;
  Index rows_;
  Index depth_;
  Index row_blocks_;
  StridedCopy pack_whole_;
  StridedCopy pack_rest_;  // For a last panel that is narrower.
  ParallelLoop tasks_;
};

}  // namespace

RoutinePtr make_batched_gemm(const Convolution& matmul, const ImageOperand& right,
                             const StepContext& context) {
  return std::make_unique<BatchedGemmRoutine>(matmul, right, context);
}

}  // namespace falconet::cpu
