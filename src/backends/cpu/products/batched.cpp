// Matrix products whose right side is packed as it is used, as in attention.
#include <algorithm>

#include "backends/cpu/partition.h"
#include "backends/cpu/products/convolution.h"
#include "backends/cpu/strided_copy.h"
#include "core/fail.h"

namespace falconet::cpu {
namespace {

// Enough rows to repay packing a panel, and few enough to stay in cache while the panels pass.
constexpr Index band_rows = 384;
constexpr Index least_band_rows = 24;

class BatchedRoutine final : public Routine {
 public:
  BatchedRoutine(const Convolution& product, Pixels right, const StepContext& context)
      : left_(product.input),
        right_(std::move(right)),
        kernels_(context.kernels),
        results_(product.results(context, /*kernel_scales=*/true)),
        panels_(kernels_.products.gemm.format, product.group_outputs),
        rows_(product.width),
        depth_(product.group_inputs),
        bands_(band_count(product, context)),
        pack_whole_(packing(panels_.width())),
        pack_rest_(packing((panels_.columns - 1) % panels_.width() + 1)) {
    kernel = message("batched gemm {}x{}", panels_.tile_pixels, panels_.width());
    scratch.per_thread = TensorType{DType::f32, {depth_, panels_.width()}}.bytes();
    const double cycles =
        (panels_.cycles * static_cast<double>(rows_) + static_cast<double>(panels_.columns)) *
        static_cast<double>(depth_ * product.samples());
    tasks_ = {product.samples() * bands_, panels_.columns, panels_.width(),
              task_count(cycles, context.threads())};
  }

  void run(const RunContext& context) const override {
    tasks_.run(context, [&](Index band, Range columns, int thread) {
      const Range rows = even_part(rows_, bands_, band % bands_);
      for (Index column = columns.begin; column < columns.end; column += panels_.width()) {
        multiply(context, {band / bands_, 0, rows.begin, column},
                 {rows.size(), std::min(panels_.width(), columns.end - column)},
                 context.scratch_of<float>(thread));
      }
    });
  }

 private:
  // Few samples of few panels are also cut by rows, to give every thread some work.
  Index band_count(const Convolution& product, const StepContext& context) const {
    const Index for_threads = context.threads() / (product.samples() * panels_.count());
    return std::max(divide_up(rows_, band_rows), std::min(for_threads, rows_ / least_band_rows));
  }

  StridedCopy packing(Index columns) const {
    return {kernels_.vectors,
            {DType::f32, {depth_, columns}},
            {right_.line_stride, right_.channel_stride},
            {round_up(columns, panels_.format.lanes), 1}};
  }

  void multiply(const RunContext& context, const Position& at, Block block, float* panel) const {
    const Index row = round_up(block.columns, panels_.format.lanes);
    if (row != block.columns) std::fill_n(panel, row * depth_, 0.0F);
    (block.columns == panels_.width() ? pack_whole_ : pack_rest_)
        .run_here(right_.address(context, {at.sample, 0, 0, at.channel}), panel);
    constexpr Index whole_row = 0;
    kernels_.products.gemm.run({.input = left_.image<const float>(context, {at.sample, 0, at.x}),
                                .line_length = block.rows,
                                .pixels = block.rows,
                                .segment_offsets = &whole_row,
                                .segments = 1,
                                .segment_depth = depth_,
                                .weights = panel,
                                .panel_vectors = panels_.vectors,
                                .columns = block.columns},
                               results_.finish(context, at));
    results_.complete(context, at, block);
  }

  Pixels left_;
  Pixels right_;
  const Kernels& kernels_;
  Results results_;
  Panels panels_;
  Index rows_;
  Index depth_;
  Index bands_;
  StridedCopy pack_whole_;
  StridedCopy pack_rest_;  // For a last panel that is narrower.
  Partition tasks_;
};

}  // namespace

RoutinePtr make_batched(const Convolution& convolution, const Pixels& right,
                        const StepContext& context) {
  return std::make_unique<BatchedRoutine>(convolution, right, context);
}

}  // namespace falconet::cpu
