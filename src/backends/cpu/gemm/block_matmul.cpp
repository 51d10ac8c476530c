// The routine for BlockMatMul: floats times block-quantized weights, as in language models.
//
// A few rows each take the GEMV kernel, which reads the quantized weights. For more rows, each
// panel is dequantized into the thread's scratch and goes through the GEMM kernel.
#include "backends/cpu/gemm/matmul.h"
#include "backends/cpu/gemm/packed_blocks.h"
#include "backends/cpu/parallel_loop.h"
#include "core/fail.h"

namespace falconet::cpu {
namespace {

// Up to this many rows, reading the weights again for each is quicker than dequantizing them once.
constexpr Index most_gemv_rows = 3;
// Enough rows to repay dequantizing a panel many times over.
constexpr Index most_rows_for_panel = 256;

class BlockMatMulRoutine final : public Routine {
 public:
  BlockMatMulRoutine(const Convolution& matmul, const StepContext& context)
      : shape_(matmul),
        gemm_(context.kernels.find(kernel::gemm_f32)),
        gemv_(context.kernels.find(kernel::gemv_blocks)),
        dequantize_(context.kernels.find(kernel::dequantize_blocks)),
        weights_(context),
        epilogue_(matmul.plan_epilogue(context)),
        panels_(gemm_.format(), matmul.group_outputs),
        row_blocks_(divide_up(shape_.width, most_rows_for_panel)) {
    kernel = message("{} of {}-bit blocks", uses_gemv() ? "rows" : "gemm", weights_.bits());
    const Index depth = weights_.padded_depth();
    const Index floats = uses_gemv() ? depth + weights_.blocks() : depth * panels_.width();
    scratch.per_thread = TensorType{DType::f32, {floats}}.bytes();
    const Index lines = shape_.samples() * shape_.height;
    const double cycles = panels_.cycles * static_cast<double>(shape_.width + row_blocks_) *
                          static_cast<double>(depth * lines);
    tasks_ = {lines * row_blocks_, panels_.columns, panels_.width(),
              task_count(cycles, context.threads())};
  }

  void run(const RunContext& context) const override {
    tasks_.run(context, [&](Index row_block, Range columns, int thread) {
      const Index line = row_block / row_blocks_;
      const Range rows = even_part(shape_.width, row_blocks_, row_block % row_blocks_);
      const Position corner{line / shape_.height, line % shape_.height, rows.begin, columns.begin};
      const Block block{rows.size(), columns.size()};
      auto* buffer = context.scratch_of<float>(thread);
      uses_gemv() ? multiply_rows(context, corner, block, buffer)
                  : multiply_panels(context, corner, block, buffer);
      epilogue_.apply_unfused(context, corner, block);
    });
  }

 private:
  bool uses_gemv() const { return shape_.width <= most_gemv_rows; }

  Image<const float> inputs_for(const RunContext& context, const Position& at) const {
    return shape_.input.image<const float>(context, {at.sample, at.y, at.x});
  }

  void multiply_rows(const RunContext& context, Position at, Block block, float* buffer) const {
    const BlockWeights weights = weights_.columns({at.channel, at.channel + block.columns});
    for (const Index end = at.x + block.rows; at.x < end; ++at.x) {
      gemv_(weights, inputs_for(context, at).data, shape_.group_inputs, buffer,
            epilogue_.fused(context, at));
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
      dequantize_(weights_.columns({at.channel, at.channel + job.columns}),
                  {panel, round_up(job.columns, panels_.format.lanes)});
      gemm_(job, epilogue_.fused(context, at));
    }
  }

  Convolution shape_;
  GemmKernel gemm_;
  KernelFor<kernel::gemv_blocks> gemv_;
  KernelFor<kernel::dequantize_blocks> dequantize_;
  PackedBlocks weights_;
  EpiloguePlan epilogue_;
  Panels panels_;
  Index row_blocks_;
  ParallelLoop tasks_;
};

RoutinePtr make_block_matmul(const StepContext& context) {
  return std::make_unique<BlockMatMulRoutine>(describe_matmul(context), context);
}

bool supports_block_matmul(const Program& program, const Step& step) {
  return supports_float_gemm(program, step) && PackedBlocks::can_hold(program, step);
}

}  // namespace

extern constinit const RoutineTable block_matmul_routines = {
    {.primitive = kinds<BlockMatMul>,
     .make = make_block_matmul,
     .supports = supports_block_matmul,
     .set_traits = set_matmul_traits,
     .may_overwrite = is_fused_residual,
     .flushes_subnormals = always},
};

}  // namespace falconet::cpu
