// Matrix products of floats with weights that are quantized in blocks, as in language models.
//
// A few rows each read the fields directly. For more, a panel is widened into the thread's scratch
// and goes through the GEMM kernel.
#include "backends/cpu/integers/packed_blocks.h"
#include "backends/cpu/integers/products.h"
#include "backends/cpu/partition.h"
#include "core/fail.h"

namespace falconet::cpu {
namespace {

// Up to here, reading the fields again for each row is quicker than widening them once.
constexpr Index most_direct_rows = 3;
// Enough rows to repay widening a panel many times over.
constexpr Index most_rows_for_panel = 256;

class BlockProductRoutine final : public Routine {
 public:
  BlockProductRoutine(const Convolution& product, const StepContext& context)
      : shape_(product),
        kernels_(context.kernels),
        weights_(context),
        results_(product.results(context)),
        panels_(kernels_.products.gemm.format, product.group_outputs),
        bands_(divide_up(shape_.width, most_rows_for_panel)) {
    kernel = message("{} of {}-bit blocks", is_direct() ? "rows" : "gemm", weights_.bits());
    const Index depth = weights_.padded_depth();
    const Index floats = is_direct() ? depth + weights_.blocks() : depth * panels_.width();
    scratch.per_thread = TensorType{DType::f32, {floats}}.bytes();
    const Index lines = shape_.samples() * shape_.height;
    const double cycles = panels_.cycles * static_cast<double>(shape_.width + bands_) *
                          static_cast<double>(depth * lines);
    tasks_ = {lines * bands_, panels_.columns, panels_.width(),
              task_count(cycles, context.threads())};
  }

  void run(const RunContext& context) const override {
    tasks_.run(context, [&](Index band, Range columns, int thread) {
      const Index line = band / bands_;
      const Range rows = even_part(shape_.width, bands_, band % bands_);
      const Position corner{line / shape_.height, line % shape_.height, rows.begin, columns.begin};
      const Block block{rows.size(), columns.size()};
      auto* room = context.scratch_of<float>(thread);
      is_direct() ? multiply_rows(context, corner, block, room)
                  : multiply_panels(context, corner, block, room);
      results_.complete(context, corner, block);
    });
  }

 private:
  bool is_direct() const { return shape_.width <= most_direct_rows; }

  Image<const float> inputs_for(const RunContext& context, const Position& at) const {
    return shape_.input.image<const float>(context, {at.sample, at.y, at.x});
  }

  void multiply_rows(const RunContext& context, Position at, Block block, float* room) const {
    const BlockWeights weights = weights_.columns({at.channel, at.channel + block.columns});
    for (const Index end = at.x + block.rows; at.x < end; ++at.x) {
      kernels_.vectors.block_weights.multiply(weights, inputs_for(context, at).data,
                                              shape_.group_inputs, room,
                                              results_.finish(context, at));
    }
  }

  void multiply_panels(const RunContext& context, Position at, Block block, float* panel) const {
    constexpr Index whole_row = 0;
    GemmJob job{.input = inputs_for(context, at),
                .line_length = block.rows,
                .pixels = block.rows,
                .segment_offsets = &whole_row,
                .segments = 1,
                .segment_depth = shape_.group_inputs,
                .weights = panel,
                .panel_vectors = panels_.vectors};
    for (const Index end = at.channel + block.columns; at.channel < end;
         at.channel += job.columns) {
      job.columns = std::min(panels_.width(), end - at.channel);
      kernels_.vectors.block_weights.widen(weights_.columns({at.channel, at.channel + job.columns}),
                                           {panel, round_up(job.columns, panels_.format.lanes)});
      kernels_.products.gemm.run(job, results_.finish(context, at));
    }
  }

  Convolution shape_;
  const Kernels& kernels_;
  PackedBlocks weights_;
  Results results_;
  Panels panels_;
  Index bands_;
  Partition tasks_;
};

}  // namespace

RoutinePtr make_block_product(const Convolution& product, const StepContext& context) {
  return std::make_unique<BlockProductRoutine>(product, context);
}

}  // namespace falconet::cpu
