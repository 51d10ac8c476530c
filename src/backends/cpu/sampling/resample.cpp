// The routine for Resample.
#include <algorithm>
#include <vector>

#include "backends/cpu/kernels/sampling/kernels.h"
#include "backends/cpu/parallel_loop.h"
#include "backends/cpu/routines.h"

namespace falconet::cpu {
namespace {

// One resampled axis, with offsets in place of indices.
struct ResampledAxis {
  Taps of(Index output) const {
    const auto first = static_cast<std::size_t>(output * taps);
    return {&offsets[first], weights.empty() ? nullptr : &weights[first], taps};
  }

  std::vector<Index> offsets = {0};
  std::vector<float> weights;
  Index taps = 1;
  Index outputs = 1;
  Index output_stride = 0;
};

// Sees the tensor as images of lines, pixels and channels. The resampled axes are the lines and
// the pixels, and the channels are whatever else is contiguous.
class ResampleRoutine final : public Routine {
 public:
  explicit ResampleRoutine(const StepContext& context)
      : input_(context.input(0)),
        output_(context.output()),
        resample_(context.kernels.find(kernel::resample)) {
    Shape others = output_.shape;
    bool blends = false;
    for (const ResampleAxis& axis : context.primitive<Resample>().axes) {
      std::swap(vertical_, horizontal_);
      horizontal_ = {axis.indices, axis.weights, axis.taps, others[axis.axis],
                     output_.strides[axis.axis]};
      for (Index& offset : horizontal_.offsets) offset *= input_.strides[axis.axis];
      others[axis.axis] = 1;
      blends |= !axis.weights.empty();
    }
    if (vertical_.outputs > 1 && vertical_.output_stride < horizontal_.output_stride)
      std::swap(vertical_, horizontal_);
    for (ResampledAxis* table : {&vertical_, &horizontal_}) {
      if (blends && table->weights.empty()) table->weights.assign(table->offsets.size(), 1);
    }
    kernel = blends ? "blend" : "nearest";

    strides_ = {output_.strides, input_.strides};
    images_ = merge_axes(others, strides_);
    if (strides_[0].back() == 1 && strides_[1].back() == 1) std::swap(channels_, images_.back());
    const double cycles = static_cast<double>(element_count(output_.shape)) *
                          static_cast<double>(vertical_.taps * horizontal_.taps) *
                          (channels_ > 1 ? 0.3 : 2);
    lines_ = {element_count(images_), vertical_.outputs, 1, task_count(cycles, context.threads())};
  }

  void run(const RunContext& context) const override {
    lines_.run(context, [&](Index image, Range lines, int /*thread*/) {
      if (input_.dtype == DType::u8) return copy_bytes(context, image, lines);
      const float* input = input_.data<float>(context) + offset_at(image, images_, strides_[1]);
      float* output = output_.data<float>(context) + offset_at(image, images_, strides_[0]);
      for (Index y = lines.begin; y < lines.end; ++y) {
        resample_({input,
                   vertical_.of(y),
                   horizontal_.of(0),
                   {output + y * vertical_.output_stride, horizontal_.output_stride},
                   {horizontal_.outputs, channels_}});
      }
    });
  }

 private:
  // Bytes are never blended.
  void copy_bytes(const RunContext& context, Index image, Range lines) const {
    const std::byte* input = input_.data(context) + offset_at(image, images_, strides_[1]);
    std::byte* output = output_.data(context) + offset_at(image, images_, strides_[0]);
    for (Index y = lines.begin; y < lines.end; ++y) {
      const std::byte* line = input + *vertical_.of(y).offsets;
      std::byte* target = output + y * vertical_.output_stride;
      for (const Index offset : horizontal_.offsets) {
        std::copy_n(line + offset, channels_, target);
        target += horizontal_.output_stride;
      }
    }
  }

  HostOperand input_;
  HostOperand output_;
  KernelFor<kernel::resample> resample_;
  ResampledAxis vertical_;
  ResampledAxis horizontal_;
  Shape images_;
  std::array<Strides, 2> strides_;  // The output's and the input's, over `images_`.
  Index channels_ = 1;
  ParallelLoop lines_;
};

bool resample_takes_types(const Program& program, const Step& step) {
  return takes_float32(program, step) ||
         (program.dtype(step.inputs[0]) == DType::u8 && only_selects(step.primitive));
}

}  // namespace

extern constinit const RoutineTable resample_routines = {
    {.primitive = kinds<Resample>,
     .make = construct<ResampleRoutine>,
     .takes_types = resample_takes_types,
     .set_traits = writes_any_layout},
};

}  // namespace falconet::cpu
