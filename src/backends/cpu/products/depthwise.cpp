// Depthwise convolution, a few lines to a task.
#include <algorithm>

#include "backends/cpu/partition.h"
#include "backends/cpu/products/convolution.h"
#include "backends/cpu/strided_copy.h"

namespace falconet::cpu {
namespace {

// An epilogue follows after about this many results, while they are in the first-level cache.
constexpr Index epilogue_floats = 2048;

class DepthwiseRoutine final : public Routine {
 public:
  DepthwiseRoutine(const Convolution& convolution, const StepContext& context)
      : shape_(convolution),
        kernels_(context.kernels),
        results_(convolution.results(context)),
        filter_(context, shape_.filter, "depthwise",
                shape_.taps() * shape_.groups * bytes_of(DType::f32),
                [this](const HostView& weights, std::byte* packed) { pack(weights, packed); }) {
    kernel = "depthwise";
    scratch.shared = filter_.scratch_bytes();
    const Index line_floats = shape_.width * shape_.groups;
    const double cycles = static_cast<double>(shape_.samples() * shape_.height * line_floats) *
                          static_cast<double>(shape_.taps()) /
                          static_cast<double>(kernels_.products.gemm.format.lanes);
    lines_per_call_ =
        results_.needs_completing() ? divide_up(epilogue_floats, line_floats) : shape_.height;
    lines_ = {shape_.samples(), shape_.height, 1, task_count(cycles, context.threads())};
  }

  void run(const RunContext& context) const override {
    const auto* weights = reinterpret_cast<const float*>(filter_.prepare(context));
    lines_.run(context, [&](Index sample, Range lines, int /*thread*/) {
      DepthwiseJob job{.window = {.input = shape_.input.image<const float>(context, {sample}),
                                  .down = shape_.down,
                                  .across = shape_.across,
                                  .width = shape_.width,
                                  .channels = shape_.groups},
                       .weights = weights,
                       .finish = results_.finish(context, {sample})};
      for (Index y = lines.begin; y < lines.end; y += lines_per_call_) {
        job.window.lines = {y, std::min(y + lines_per_call_, lines.end)};
        kernels_.products.depthwise(job);
        results_.complete_lines(context, {sample, y}, job.window.lines.size(), shape_.width,
                                shape_.groups);
      }
    });
  }

 private:
  void pack(const HostView& weights, std::byte* packed) const {
    const Strides strides = {1, 0, shape_.across.taps * shape_.groups, shape_.groups};
    StridedCopy(kernels_.vectors, weights.type(), weights.strides, strides)
        .run_here(weights.data, packed);
  }

  Convolution shape_;
  const Kernels& kernels_;
  Results results_;
  Filter filter_;
  Index lines_per_call_ = 1;
  Partition lines_;
};

}  // namespace

RoutinePtr make_depthwise(const Convolution& convolution, const StepContext& context) {
  return std::make_unique<DepthwiseRoutine>(convolution, context);
}

}  // namespace falconet::cpu
