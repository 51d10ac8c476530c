// The routines for Pool and Resample.
#include <algorithm>
#include <vector>

#include "backends/cpu/partition.h"
#include "backends/cpu/routines.h"

namespace falconet::cpu {
namespace {

class PoolRoutine final : public Routine {
 public:
  PoolRoutine(const Pool& pool, const StepContext& context)
      : input_(context.input(0, Layout::channels_last)), output_(context.output()) {
    const bool is_maximum = pool.op == PoolOp::maximum;
    pool_ = is_maximum ? context.kernels.vectors.max_pool : context.kernels.vectors.average_pool;
    kernel = is_maximum ? "maximum" : "average";
    const auto& [down, across] = pool.window;
    const auto counted = [&](const WindowAxis& axis, Index size) {
      return counted_by_average(axis, size, pool.op == PoolOp::padded_average);
    };
    job_ = {.window = {.input = {nullptr, input_.strides[2], input_.strides[3]},
                       .down = slide_of(down, input_.shape[2]),
                       .across = slide_of(across, input_.shape[3]),
                       .width = output_.shape[3],
                       .channels = output_.shape[1]},
            .output = {nullptr, output_.strides[2], output_.strides[3]},
            .counted_lines = counted(down, input_.shape[2]),
            .counted_pixels = counted(across, input_.shape[3])};
    const double cycles = 0.15 * static_cast<double>(element_count(output_.shape)) *
                          static_cast<double>(down.taps) * static_cast<double>(across.taps);
    lines_ = {output_.shape[0], output_.shape[2], 1, task_count(cycles, context.threads())};
  }

  void run(const RunContext& context) const override {
    lines_.run(context, [&](Index sample, Range lines, int /*thread*/) {
      PoolJob job = job_;
      job.window.input.data = input_.data<float>(context) + sample * input_.strides[0];
      job.window.lines = lines;
      job.output.data = output_.data<float>(context) + sample * output_.strides[0];
      pool_(job);
    });
  }

 private:
  HostOperand input_;
  HostOperand output_;
  void (*pool_)(const PoolJob&);
  PoolJob job_;
  Partition lines_;
};

// One resampled axis, with offsets in place of indices.
struct TapTable {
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
  ResampleRoutine(const Resample& resample, const StepContext& context)
      : input_(context.input(0)),
        output_(context.output()),
        resample_(context.kernels.vectors.resample) {
    Shape others = output_.shape;
    bool blends = false;
    for (const ResampleAxis& axis : resample.axes) {
      std::swap(down_, across_);
      across_ = {axis.indices, axis.weights, axis.taps, others[axis.axis],
                 output_.strides[axis.axis]};
      for (Index& offset : across_.offsets) offset *= input_.strides[axis.axis];
      others[axis.axis] = 1;
      blends |= !axis.weights.empty();
    }
    if (down_.outputs > 1 && down_.output_stride < across_.output_stride) std::swap(down_, across_);
    for (TapTable* table : {&down_, &across_}) {
      if (blends && table->weights.empty()) table->weights.assign(table->offsets.size(), 1);
    }
    kernel = blends ? "blend" : "nearest";

    strides_ = {output_.strides, input_.strides};
    images_ = merge_axes(others, strides_);
    if (strides_[0].back() == 1 && strides_[1].back() == 1) std::swap(channels_, images_.back());
    const double cycles = static_cast<double>(element_count(output_.shape)) *
                          static_cast<double>(down_.taps * across_.taps) *
                          (channels_ > 1 ? 0.3 : 2);
    lines_ = {element_count(images_), down_.outputs, 1, task_count(cycles, context.threads())};
  }

  void run(const RunContext& context) const override {
    lines_.run(context, [&](Index image, Range lines, int /*thread*/) {
      if (input_.dtype == DType::u8) return copy_bytes(context, image, lines);
      const float* input = input_.data<float>(context) + offset_at(image, images_, strides_[1]);
      float* output = output_.data<float>(context) + offset_at(image, images_, strides_[0]);
      for (Index y = lines.begin; y < lines.end; ++y) {
        resample_({input,
                   down_.of(y),
                   across_.of(0),
                   {output + y * down_.output_stride, across_.output_stride},
                   {across_.outputs, channels_}});
      }
    });
  }

 private:
  // Bytes are never blended.
  void copy_bytes(const RunContext& context, Index image, Range lines) const {
    const std::byte* input = input_.data(context) + offset_at(image, images_, strides_[1]);
    std::byte* output = output_.data(context) + offset_at(image, images_, strides_[0]);
    for (Index y = lines.begin; y < lines.end; ++y) {
      const std::byte* line = input + *down_.of(y).offsets;
      std::byte* target = output + y * down_.output_stride;
      for (const Index offset : across_.offsets) {
        std::copy_n(line + offset, channels_, target);
        target += across_.output_stride;
      }
    }
  }

  HostOperand input_;
  HostOperand output_;
  void (*resample_)(const ResampleJob&);
  TapTable down_;
  TapTable across_;
  Shape images_;
  std::array<Strides, 2> strides_;  // The output's and the input's, over `images_`.
  Index channels_ = 1;
  Partition lines_;
};

}  // namespace

RoutinePtr make_routine(const Pool& pool, const StepContext& context) {
  if (context.output().dtype == DType::u8) return make_byte_maximum(pool, context);
  return std::make_unique<PoolRoutine>(pool, context);
}

RoutinePtr make_routine(const Resample& resample, const StepContext& context) {
  return std::make_unique<ResampleRoutine>(resample, context);
}

}  // namespace falconet::cpu
