// The routine for floats times block-quantized or 16-bit weights, as in language models.
#include "backends/cpu/gemm/matmul.h"
#include "backends/cpu/gemm/panel_gemm.h"
#include "backends/cpu/parallel_loop.h"

namespace falconet::cpu {
namespace {

class PanelMatMulRoutine final : public Routine {
 public:
  PanelMatMulRoutine(std::unique_ptr<PanelGemm> gemm, const StepContext& context)
      : shape_(describe_matmul(context)),
        gemm_(std::move(gemm)),
        epilogue_(shape_.plan_epilogue(context)) {
    // The unfused epilogue runs after about this many results, while they are still in the cache.
    constexpr Index chunk_results = 8192;
    const Index lines = shape_.samples() * shape_.height;
    const Index rows = lines * shape_.width;
    PanelGemm::Plan plan = gemm_->plan(context, rows, shape_.width);
    kernel = std::move(plan.name);
    scratch = plan.scratch;
    row_blocks_ = divide_up(shape_.width, plan.most_rows);
    chunk_ = round_up(divide_up(chunk_results * row_blocks_, shape_.width), plan.granule);
    const auto tasks_for = [&](double cycles) { return task_count(cycles, context.threads()); };
    if (plan.pack_cycles > 0) {
      packing_ = {lines, shape_.width, 1, tasks_for(plan.pack_cycles * static_cast<double>(rows))};
    }
    tasks_ = {lines * row_blocks_, shape_.group_outputs, plan.granule,
              tasks_for(plan.row_cycles * static_cast<double>(rows) +
                        plan.read_cycles * static_cast<double>(lines * row_blocks_))};
  }

  void run(const RunContext& context) const override {
    packing_.run(context, [&](Index line, Range rows, int /*thread*/) {
      gemm_->pack_rows(context, input_at(context, line, rows.begin), numbered(line, rows));
    });
    tasks_.run(context, [&](Index row_block, Range columns, int thread) {
      const Range rows = even_part(shape_.width, row_blocks_, row_block % row_blocks_);
      for (Index column = columns.begin; column < columns.end; column += chunk_) {
        multiply(context, row_block / row_blocks_, rows,
                 {column, std::min(column + chunk_, columns.end)}, thread);
      }
    });
  }

  void prefetch() const override { epilogue_.prefetch(); }

 private:
  Position position_of(Index line, Index row, Index column) const {
    return {line / shape_.height, line % shape_.height, row, column};
  }

  Matrix<const float> input_at(const RunContext& context, Index line, Index row) const {
    const auto input = shape_.input.image<const float>(context, position_of(line, row, 0));
    return {input.data, input.pixel_stride};
  }

  Range numbered(Index line, Range rows) const {
    return {line * shape_.width + rows.begin, line * shape_.width + rows.end};
  }

  void multiply(const RunContext& context, Index line, Range rows, Range columns,
                int thread) const {
    const auto epilogue_at = [&](Index row, Index column) {
      return epilogue_.fused(context, position_of(line, rows.begin + row, columns.begin + column));
    };
    gemm_->multiply(
        context, {input_at(context, line, rows.begin), numbered(line, rows), columns, epilogue_at},
        thread);
    epilogue_.apply_unfused(context, position_of(line, rows.begin, columns.begin),
                            {rows.size(), columns.size()});
  }

  Convolution shape_;
  std::unique_ptr<PanelGemm> gemm_;
  EpiloguePlan epilogue_;
  Index row_blocks_ = 1;
  Index chunk_ = 0;  // In columns.
  ParallelLoop packing_;
  ParallelLoop tasks_;
};

RoutinePtr make_block_matmul(const StepContext& context) {
  return std::make_unique<PanelMatMulRoutine>(
      make_block_gemm(context, context.primitive<BlockMatMul>().format), context);
}

bool supports_block_matmul(const Program& program, const Step& step) {
  return supports_float_gemm(program, step) &&
         PackedBlocks::can_hold(program, step, step.as<BlockMatMul>()->format);
}

}  // namespace

RoutinePtr make_narrow_matmul(const StepContext& context) {
  return std::make_unique<PanelMatMulRoutine>(make_narrow_gemm(context), context);
}

extern constinit const RoutineTable panel_matmul_routines = {
    {.primitive = kinds<BlockMatMul>,
     .make = make_block_matmul,
     .supports = supports_block_matmul,
     .set_traits = set_matmul_traits,
     .may_overwrite = is_fused_residual,
     .flushes_subnormals = always},
};

}  // namespace falconet::cpu
