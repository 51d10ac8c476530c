// The routine for resizing bytes with a filter.
#include <span>
#include <utility>

#include "backends/cpu/kernels/integers/kernels.h"
#include "backends/cpu/parallel_loop.h"
#include "backends/cpu/routines.h"

namespace falconet::cpu {
namespace {

// For each float of the scratch, where a pixel has several channels and where it has one.
constexpr double blend_cycles_in_vectors = 0.6;
constexpr double blend_cycles_alone = 3;

// One axis of the work. By default it has one pixel, which stays as it is.
struct BlendedAxis {
  BlendedAxis() = default;
  /// `unit` is what a step of the index adds to an offset.
  BlendedAxis(const ResampleAxis& source, Index unit) : table(source) {
    for (Index& index : table.indices) index *= unit;
  }

  Index outputs() const { return std::ssize(table.indices) / table.taps; }
  Taps of(Index output) const {
    const auto first = static_cast<std::size_t>(output * table.taps);
    return {&table.indices[first], &table.weights[first], table.taps};
  }

  ResampleAxis table{.indices = {0}, .weights = {1}};
};

class IntegerResizeRoutine final : public Routine {
 public:
  IntegerResizeRoutine(const IntegerResample& resample, const StepContext& context)
      : input_(context.input(0)),
        output_(context.output()),
        kernel_(context.kernels.find(kernel::integer_resize)),
        strides_{output_.strides, input_.strides},
        job_{.input_pixels = 1,
             .block = {1, 1},
             .zero_point = static_cast<float>(resample.zero_point),
             .range = OutputRange(resample.rounding)} {
    kernel = "blend of bytes";
    split_other_axes(resample.axes);
    take_resized_axes(resample.axes);
    const auto [pixels, channels] = job_.block;
    const Index floats = (job_.input_pixels + pixels) * channels;
    scratch.per_thread = TensorType{DType::f32, {floats + max_lanes}}.bytes();
    const double cycles = static_cast<double>(floats * vertical_.outputs()) *
                          static_cast<double>(element_count(images_)) *
                          (channels > 1 ? blend_cycles_in_vectors : blend_cycles_alone);
    lines_ = {element_count(images_), vertical_.outputs(), 1,
              task_count(cycles, context.threads())};
  }

  void run(const RunContext& context) const override {
    lines_.run(context, [&](Index image, Range lines, int thread) {
      IntegerResizeJob job = job_;
      job.input.data = input_.data<Byte>(context) + offset_at(image, images_, strides_[1]);
      job.scratch = context.scratch_of<float>(thread);
      Byte* output = output_.data<Byte>(context) + offset_at(image, images_, strides_[0]);
      for (Index line = lines.begin; line < lines.end; ++line) {
        job.vertical = vertical_.of(line);
        job.output.data = output + line * line_stride_;
        kernel_(job);
      }
    });
  }

 private:
  // The axes that are not resized count as channels as far as they are contiguous, and else as
  // images.
  void split_other_axes(std::span<const ResampleAxis> resized) {
    Shape others = output_.shape;
    for (const ResampleAxis& axis : resized) others[axis.axis] = 1;
    images_ = merge_axes(others, strides_);
    if (strides_[0].back() == 1 && strides_[1].back() == 1) {
      job_.block.columns = std::exchange(images_.back(), 1);
    }
  }

  // A single resized axis is the vertical one, with vectors of channels, unless there is only one
  // channel.
  void take_resized_axes(std::span<const ResampleAxis> resized) {
    const Index channels = job_.block.columns;
    const bool has_both = resized.size() == 2;
    if (const ResampleAxis& first = resized.front(); has_both || channels > 1) {
      vertical_ = {first, input_.strides[first.axis]};
      line_stride_ = output_.strides[first.axis];
    }
    if (const ResampleAxis& last = resized.back(); has_both || channels == 1) {
      horizontal_ = {last, channels};
      job_.input.stride = input_.strides[last.axis];
      job_.input_pixels = input_.shape[last.axis];
      job_.output.stride = output_.strides[last.axis];
      job_.block.rows = horizontal_.outputs();
    }
    job_.horizontal = horizontal_.of(0);
  }

  HostOperand input_;
  HostOperand output_;
  KernelFor<kernel::integer_resize> kernel_;
  std::array<Strides, 2> strides_;  // The output's and the input's, over `images_`.
  IntegerResizeJob job_;
  Shape images_;
  BlendedAxis vertical_;
  BlendedAxis horizontal_;
  Index line_stride_ = 0;  // In the output.
  ParallelLoop lines_;
};

RoutinePtr make_integer_resize(const StepContext& context) {
  return std::make_unique<IntegerResizeRoutine>(context.primitive<IntegerResample>(), context);
}

}  // namespace

extern constinit const RoutineTable integer_resize_routines = {
    {.primitive = kinds<IntegerResample>,
     .make = make_integer_resize,
     .takes_types = always,
     .set_traits = writes_any_layout},
};

}  // namespace falconet::cpu
