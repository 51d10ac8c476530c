// The routine for Resample.
#include <algorithm>
#include <limits>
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

  bool repeats(Index output) const {
    return weights.empty() && *of(output).offsets == *of(output - 1).offsets;
  }

  std::vector<Index> offsets = {0};
  std::vector<float> weights;
  Index taps = 1;
  Index outputs = 1;
  Index output_stride = 0;
  Index inputs = 1;
  Index input_stride = 0;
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
      horizontal_ = {axis.indices,
                     axis.weights,
                     axis.taps,
                     others[axis.axis],
                     output_.strides[axis.axis],
                     input_.shape[axis.axis],
                     input_.strides[axis.axis]};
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
    const bool has_planes = channels_ == 1 && input_.dtype == DType::f32 &&
                            horizontal_.output_stride == 1 && horizontal_.input_stride == 1 &&
                            horizontal_.inputs <= std::numeric_limits<std::int32_t>::max();
    if (has_planes) prepare_planes(context);
    const double cycles = static_cast<double>(element_count(output_.shape)) *
                          static_cast<double>(vertical_.taps * horizontal_.taps) *
                          (channels_ > 1 ? 0.3 : 2);
    lines_ = {element_count(images_), vertical_.outputs, 1, task_count(cycles, context.threads())};
  }

  void run(const RunContext& context) const override {
    lines_.run(context, [&](Index image, Range lines, int thread) {
      if (input_.dtype != DType::f32) return copy_pixels(context, image, lines);
      const float* input = input_.data<float>(context) + offset_at(image, images_, strides_[1]);
      float* output = output_.data<float>(context) + offset_at(image, images_, strides_[0]);
      for (Index y = lines.begin; y < lines.end; ++y) {
        if (resample_plane_) {
          float* line = output + y * vertical_.output_stride;
          if (y > lines.begin && vertical_.repeats(y)) {
            std::copy_n(line - vertical_.output_stride, horizontal_.outputs, line);
            continue;
          }
          PlaneResampleJob job = plane_;
          job.input = input;
          job.vertical = vertical_.of(y);
          job.line = context.scratch_of<float>(thread);
          job.output = line;
          resample_plane_(job);
          continue;
        }
        resample_({input,
                   vertical_.of(y),
                   horizontal_.of(0),
                   {output + y * vertical_.output_stride, horizontal_.output_stride},
                   {horizontal_.outputs, channels_}});
      }
    });
  }

 private:
  // Turns the horizontal table, so that a vector of outputs finds each of its taps together.
  void prepare_planes(const StepContext& context) {
    const ResampledAxis& axis = horizontal_;
    const Index pitch = round_up(axis.outputs, max_lanes);
    bool enlarges = true;
    for (Index entry = 0; entry < axis.taps * pitch; ++entry) {
      const Taps taps = axis.of(std::min(entry % pitch, axis.outputs - 1));
      const auto pixel = static_cast<std::int32_t>(taps.offsets[entry / pitch]);
      enlarges &= entry % pitch == 0 || pixel == pixels_.back() || pixel == pixels_.back() + 1;
      pixels_.push_back(pixel);
      if (taps.weights != nullptr) weights_.push_back(taps.weights[entry / pitch]);
    }
    plane_ = {.inputs = axis.inputs,
              .outputs = axis.outputs,
              .pixels = pixels_.data(),
              .weights = weights_.empty() ? nullptr : weights_.data(),
              .taps = axis.taps,
              .enlarges = enlarges};
    resample_plane_ = context.kernels.find(kernel::resample_plane);
    scratch.per_thread = TensorType{DType::f32, {axis.inputs + max_lanes}}.bytes();
    kernel += " of planes";
  }

  // The narrower types are never blended.
  void copy_pixels(const RunContext& context, Index image, Range lines) const {
    const Index size = bytes_of(input_.dtype);
    const std::byte* input = input_.data(context) + offset_at(image, images_, strides_[1]) * size;
    std::byte* output = output_.data(context) + offset_at(image, images_, strides_[0]) * size;
    for (Index y = lines.begin; y < lines.end; ++y) {
      const std::byte* line = input + *vertical_.of(y).offsets * size;
      std::byte* target = output + y * vertical_.output_stride * size;
      for (const Index offset : horizontal_.offsets) {
        std::copy_n(line + offset * size, channels_ * size, target);
        target += horizontal_.output_stride * size;
      }
    }
  }

  HostOperand input_;
  HostOperand output_;
  KernelFor<kernel::resample> resample_;
  KernelFor<kernel::resample_plane> resample_plane_;
  PlaneResampleJob plane_;
  std::vector<std::int32_t> pixels_;
  std::vector<float> weights_;
  ResampledAxis vertical_;
  ResampledAxis horizontal_;
  Shape images_;
  std::array<Strides, 2> strides_;  // The output's and the input's, over `images_`.
  Index channels_ = 1;
  ParallelLoop lines_;
};

bool resample_takes_types(const Program& program, const Step& step) {
  const DType dtype = program.dtype(step.inputs[0]);
  return dtype == DType::f32 ||
         ((dtype == DType::u8 || dtype == DType::f16) && only_selects(step.primitive));
}

}  // namespace

extern constinit const RoutineTable resample_routines = {
    {.primitive = kinds<Resample>,
     .make = construct<ResampleRoutine>,
     .takes_types = resample_takes_types,
     .set_traits = writes_any_layout,
     .half_use = selects_halves},
};

}  // namespace falconet::cpu
