// Matrix products whose right side is packed as it is used, as in attention.
#include <algorithm>

#include "backends/cpu/partition.h"
#include "backends/cpu/products/convolution.h"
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
        results_(product.results(context)),
        panels_(kernels_.products.gemm.format, product.group_outputs),
        rows_(product.width),
        depth_(product.group_inputs),
        bands_(band_count(product, context)) {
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

  void multiply(const RunContext& context, const Position& at, Block block, float* panel) const {
    std::byte* right = reinterpret_cast<std::byte*>(
        right_.image<float>(context, {at.sample, 0, 0, at.channel}).data);
    panels_.pack(kernels_.vectors,
                 {right,
                  DType::f32,
                  {block.columns, depth_, 1, 1},
                  {right_.channel_stride, right_.line_stride, 0, 0}},
                 panel);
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
  Partition tasks_;
};

}  // namespace

RoutinePtr make_batched(const Convolution& convolution, const Pixels& right,
                        const StepContext& context) {
  return std::make_unique<BatchedRoutine>(convolution, right, context);
}

}  // namespace falconet::cpu
