// The routine for pools over bytes.
#include "backends/cpu/kernels/integers/kernels.h"
#include "backends/cpu/parallel_loop.h"
#include "backends/cpu/routines.h"

namespace falconet::cpu {
namespace {

constexpr double cycles_per_pooled_byte = 0.05;

class IntegerPoolRoutine final : public Routine {
 public:
  // Without an `average`, it takes the maximum.
  IntegerPoolRoutine(const Window& window, const IntegerAverage* average,
                     const StepContext& context)
      : input_(context.input(0, Layout::channels_last)),
        output_(context.output()),
        pool_(context.kernels.find(average != nullptr ? kernel::integer_average_pool
                                                      : kernel::integer_max_pool)),
        job_{.input = {nullptr, input_.strides[2], input_.strides[3]},
             .vertical = spatial_axis(window[0], input_.shape[2]),
             .horizontal = spatial_axis(window[1], input_.shape[3]),
             .output = {nullptr, output_.strides[3]},
             .block = {output_.shape[3], output_.shape[1]}} {
    kernel = average != nullptr ? "average of bytes" : "maximum of bytes";
    if (average != nullptr) {
      job_.counted_lines = counted_by_average(window[0], input_.shape[2], average->counts_padding);
      job_.counted_pixels = counted_by_average(window[1], input_.shape[3], average->counts_padding);
      job_.zero_point = average->zero_point;
      job_.scale = average->scale;
      job_.range = OutputRange(average->rounding);
    }
    const double cycles = cycles_per_pooled_byte *
                          static_cast<double>(element_count(output_.shape)) *
                          static_cast<double>(window[0].taps) * static_cast<double>(window[1].taps);
    lines_ = {output_.shape[0], output_.shape[2], 1, task_count(cycles, context.threads())};
  }

  void run(const RunContext& context) const override {
    lines_.run(context, [&](Index sample, Range lines, int /*thread*/) {
      IntegerPoolJob job = job_;
      job.input.data = input_.data<Byte>(context) + sample * input_.strides[0];
      for (job.line = lines.begin; job.line < lines.end; ++job.line) {
        job.output.data = output_.data<Byte>(context) + sample * output_.strides[0] +
                          job.line * output_.strides[2];
        pool_(job);
      }
    });
  }

 private:
  HostOperand input_;
  HostOperand output_;
  Kernel<void(const IntegerPoolJob&)> pool_;
  IntegerPoolJob job_;
  ParallelLoop lines_;
};

RoutinePtr make_integer_max_pool(const StepContext& context) {
  return std::make_unique<IntegerPoolRoutine>(context.primitive<Pool>().window, nullptr, context);
}

RoutinePtr make_integer_average(const StepContext& context) {
  const auto& average = context.primitive<IntegerAverage>();
  return std::make_unique<IntegerPoolRoutine>(average.window, &average, context);
}

bool is_maximum_of_bytes(const Program& program, const Step& step) {
  return program.dtype(step.inputs[0]) == DType::u8 && step.as<Pool>()->op == PoolOp::maximum;
}

}  // namespace

extern constinit const RoutineTable integer_pools_routines = {
    {.primitive = kinds<Pool>,
     .make = make_integer_max_pool,
     .takes_types = is_maximum_of_bytes,
     .set_traits = needs_channels_last},
    {.primitive = kinds<IntegerAverage>,
     .make = make_integer_average,
     .takes_types = always,
     .set_traits = needs_channels_last},
};

}  // namespace falconet::cpu
