// The routine for GroupedMatMul, which reads only the matrices that some row asks for.
//
// How many rows a group has is data. So each task takes the same columns of every group, and all
// tasks have equal work.
#include "backends/cpu/gemm/panel_gemm.h"
#include "backends/cpu/parallel_loop.h"
#include "ir/checked_index.h"

namespace falconet::cpu {
namespace {

class GroupedMatMulRoutine final : public Routine {
 public:
  explicit GroupedMatMulRoutine(const StepContext& context)
      : gemm_(make_gemm(context)),
        input_(context.input(0, Layout::rows)),
        bias_(context.input(2, Layout::rows)),
        groups_(context.operand(context.step.inputs.back(), Layout::rows)),
        output_(context.output()),
        group_count_(bias_.shape[0] / output_.shape[1]) {
    const Index rows = output_.shape[0];
    const PanelGemm::Plan plan =
        gemm_->plan(context, rows, divide_up(rows, std::max<Index>(group_count_, 1)));
    kernel = "grouped " + plan.name;
    scratch = plan.scratch;
    most_rows_ = plan.most_rows;
    const auto tasks_for = [&](double cycles) { return task_count(cycles, context.threads()); };
    if (plan.pack_cycles > 0) {
      packing_ = {1, rows, 1, tasks_for(plan.pack_cycles * static_cast<double>(rows))};
    }
    tasks_ = {1, output_.shape[1], plan.granule,
              tasks_for(plan.row_cycles * static_cast<double>(rows) +
                        plan.read_cycles * static_cast<double>(std::min(rows, group_count_)))};
  }

  void run(const RunContext& context) const override {
    const std::span groups(groups_.data<const Index>(context),
                           static_cast<std::size_t>(output_.shape[0]));
    for (const Index group : groups) checked_index(group, group_count_);  // A task must not throw.
    packing_.run(context, [&](Index /*run*/, Range rows, int /*thread*/) {
      gemm_->pack_rows(context, input_at(context, rows.begin), rows);
    });
    tasks_.run(context, [&](Index /*run*/, Range columns, int thread) {
      for (Range rows; rows.end < std::ssize(groups);) {
        rows = rows_of_one_group(groups, rows.end);
        multiply(context, checked_index(groups[static_cast<std::size_t>(rows.begin)], group_count_),
                 rows, columns, thread);
      }
    });
  }

 private:
  static std::unique_ptr<PanelGemm> make_gemm(const StepContext& context) {
    const std::optional format = context.primitive<GroupedMatMul>().format;
    return format ? make_block_gemm(context, *format) : make_transposed_gemm(context);
  }

  Matrix<const float> input_at(const RunContext& context, Index row) const {
    return {input_.data<float>(context) + row * input_.strides[0], input_.strides[0]};
  }

  Range rows_of_one_group(std::span<const Index> groups, Index first) const {
    const Index* group = groups.data();
    const Index limit = std::min<Index>(first + most_rows_, std::ssize(groups));
    Index end = first + 1;
    while (end < limit && group[end] == group[first]) ++end;
    return {first, end};
  }

  void multiply(const RunContext& context, Index group, Range rows, Range columns,
                int thread) const {
    const Index first = group * output_.shape[1] + columns.begin;
    const Index stride = output_.strides[0];
    const auto epilogue_at = [&](Index row, Index column) {
      float* output = output_.data<float>(context) + (rows.begin + row) * stride;
      return Epilogue{.output = {output + columns.begin + column, 0, stride},
                      .bias = bias_.data<float>(context) + first + column};
    };
    gemm_->multiply(
        context,
        {input_at(context, rows.begin), rows, {first, first + columns.size()}, epilogue_at},
        thread);
  }

  std::unique_ptr<PanelGemm> gemm_;
  HostOperand input_;
  HostOperand bias_;
  HostOperand groups_;
  HostOperand output_;
  Index group_count_;
  Index most_rows_ = 0;
  ParallelLoop packing_;
  ParallelLoop tasks_;
};

// Each group's quantized weights must begin with a vector of their own.
bool supports_grouped_matmul(const Program& program, const Step& step) {
  const std::optional format = step.as<GroupedMatMul>()->format;
  return takes_float32(program, step) && program.shape(step.inputs[0])[1] > 0 &&
         (!format || (PackedBlocks::can_hold(program, step, *format) &&
                      program.shape(step.outputs[0])[1] % max_lanes == 0));
}

void needs_rows(const StepQuery& /*query*/, StepTraits& traits) {
  std::ranges::fill(traits.inputs, Layout::rows);
  traits.outputs[0] = Layout::rows;
}

}  // namespace

extern constinit const RoutineTable grouped_matmul_routines = {
    {.primitive = kinds<GroupedMatMul>,
     .make = construct<GroupedMatMulRoutine>,
     .takes_types = supports_grouped_matmul,
     .supports = supports_grouped_matmul,
     .set_traits = needs_rows,
     .flushes_subnormals = always},
};

}  // namespace falconet::cpu
