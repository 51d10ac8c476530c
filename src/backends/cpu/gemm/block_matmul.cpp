// The routine for BlockMatMul: floats times block-quantized weights, as in language models.
#include "backends/cpu/gemm/matmul.h"
#include "backends/cpu/gemm/panel_gemm.h"
#include "backends/cpu/parallel_loop.h"

namespace falconet::cpu {
namespace {

class BlockMatMulRoutine final : public Routine {
 public:
  BlockMatMulRoutine(const Convolution& matmul, const StepContext& context)
      : shape_(matmul),
        gemm_(context, context.primitive<BlockMatMul>().format),
        epilogue_(matmul.plan_epilogue(context)),
        row_blocks_(divide_up(shape_.width, most_rows_for_panel)) {
    kernel = gemm_.name(shape_.width);
    scratch.per_thread = gemm_.scratch_bytes(shape_.width);
    const Panels& panels = gemm_.panels();
    const Index lines = shape_.samples() * shape_.height;
    const double cycles = panels.cycles * static_cast<double>(shape_.width + row_blocks_) *
                          static_cast<double>(shape_.group_inputs * lines);
    tasks_ = {lines * row_blocks_, panels.columns, panels.width(),
              task_count(cycles, context.threads())};
  }

  void run(const RunContext& context) const override {
    tasks_.run(context, [&](Index row_block, Range columns, int thread) {
      const Index line = row_block / row_blocks_;
      const Range rows = even_part(shape_.width, row_blocks_, row_block % row_blocks_);
      const Position corner{line / shape_.height, line % shape_.height, rows.begin, columns.begin};
      const auto input =
          shape_.input.image<const float>(context, {corner.sample, corner.y, corner.x});
      const auto epilogue_at = [&](Index row, Index column) {
        return epilogue_.fused(context,
                               {corner.sample, corner.y, corner.x + row, corner.channel + column});
      };
      gemm_.multiply(context, {{input.data, input.pixel_stride}, rows.size(), columns, epilogue_at},
                     thread);
      epilogue_.apply_unfused(context, corner, {rows.size(), columns.size()});
    });
  }

 private:
  Convolution shape_;
  BlockGemm gemm_;
  EpiloguePlan epilogue_;
  Index row_blocks_;
  ParallelLoop tasks_;
};

RoutinePtr make_block_matmul(const StepContext& context) {
  return std::make_unique<BlockMatMulRoutine>(describe_matmul(context), context);
}

bool supports_block_matmul(const Program& program, const Step& step) {
  return supports_float_gemm(program, step) &&
         PackedBlocks::can_hold(program, step, step.as<BlockMatMul>()->format);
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
