// The routine for OverlapAdd.
#include <algorithm>

#include "backends/cpu/kernels/elementwise/kernels.h"
#include "backends/cpu/parallel_loop.h"
#include "backends/cpu/routines.h"

namespace falconet::cpu {
namespace {

// Sees the output as lines along the axis, whose points are runs of contiguous channels. It clears
// a part of a line, and adds the taps that fall on it.
class OverlapAddRoutine final : public Routine {
 public:
  explicit OverlapAddRoutine(const StepContext& context)
      : input_(context.input(0)),
        output_(context.output()),
        add_(context.kernels.find(kernel::elementwise, {.op = Op::add})) {
    const auto& [axis, window] = context.primitive<OverlapAdd>();
    strides_ = {without(output_.strides, axis), without(without(input_.strides, axis), axis)};
    lines_ = merge_axes(without(output_.shape, axis), strides_);
    if (strides_[0].back() == 1 && strides_[1].back() == 1) std::swap(channels_, lines_.back());
    first_ = -window.pad_before;
    point_stride_ = output_.strides[axis];
    outer_ = {window.taps, window.dilation, input_.strides[axis + 1]};
    inner_ = {input_.shape[axis], window.stride, input_.strides[axis]};
    // Windows and taps play the same part. Taps go inside if they fill vectors, or are the longer.
    const auto is_contiguous = [&](const Loop& loop) {
      return loop.count * channels_ >= max_lanes && loop.stride == channels_ &&
             loop.spacing * point_stride_ == channels_;
    };
    if (!is_contiguous(inner_) && (is_contiguous(outer_) || outer_.count > inner_.count))
      std::swap(outer_, inner_);
    kernel = channels_ >= least_channels || is_contiguous(inner_) ? "rows" : "strided";
    const auto cycles = static_cast<double>(element_count(input_.shape));
    loop_ = {element_count(lines_), output_.shape[axis], 1, task_count(cycles, context.threads())};
  }

  void run(const RunContext& context) const override {
    const Index points_at_once = divide_up(cached_floats, channels_);
    loop_.run(context, [&](Index line, Range points, int /*thread*/) {
      const float* input = input_.data<float>(context) + offset_at(line, lines_, strides_[1]);
      float* output = output_.data<float>(context) + offset_at(line, lines_, strides_[0]);
      for (Index first = points.begin; first < points.end; first += points_at_once) {
        add_up(input, output, {first, std::min(first + points_at_once, points.end)});
      }
    });
  }

 private:
  static constexpr Index cached_floats =
      4096;                                   // They stay in the L1 cache while all taps are added.
  static constexpr Index least_channels = 4;  // For a vector.

  struct Loop {
    // Its steps that fall on these points, if step zero falls on `origin`.
    Range steps_on(Range points, Index origin) const {
      return {std::max<Index>(divide_up(points.begin - origin, spacing), 0),
              std::min(divide_up(points.end - origin, spacing), count)};
    }

    Index count;
    Index spacing;  // In points.
    Index stride;   // In the input.
  };

  void add_up(const float* input, float* output, Range points) const {
    if (point_stride_ == channels_) {
      std::fill_n(output + points.begin * channels_, points.size() * channels_, 0.0F);
    } else {
      for (Index point = points.begin; point < points.end; ++point)
        std::fill_n(output + point * point_stride_, channels_, 0.0F);
    }
    const Index reach = (inner_.count - 1) * inner_.spacing;
    const Range outer = outer_.steps_on({points.begin - reach, points.end}, first_);
    for (Index step = outer.begin; step < outer.end; ++step) {
      const Index origin = first_ + step * outer_.spacing;
      const Range inner = inner_.steps_on(points, origin);
      if (inner.size() <= 0) continue;
      add_runs({input + step * outer_.stride + inner.begin * inner_.stride, inner_.stride},
               {output + (origin + inner.begin * inner_.spacing) * point_stride_,
                inner_.spacing * point_stride_},
               inner.size());
    }
  }

  void add_runs(Matrix<const float> terms, Matrix<float> sums, Index count) const {
    const bool joins = terms.stride == channels_ && sums.stride == channels_;
    if (joins || channels_ >= least_channels) {
      return add_(
          {{ElementwiseArgument{sums.data, sums.stride, false}, {terms.data, terms.stride, false}},
           sums,
           joins ? Block{1, count * channels_} : Block{count, channels_}});
    }
    for (Index channel = 0; channel < channels_; ++channel) {
      for (Index i = 0; i < count; ++i)
        sums.data[i * sums.stride + channel] += terms.data[i * terms.stride + channel];
    }
  }

  HostOperand input_;
  HostOperand output_;
  ElementwiseKernel add_;
  Shape lines_;
  std::array<Strides, 2> strides_;  // The output's and the input's, over `lines_`.
  Index channels_ = 1;
  Index first_ = 0;  // The point under the first window's first tap.
  Index point_stride_ = 0;
  Loop outer_{};
  Loop inner_{};
  ParallelLoop loop_;
};

}  // namespace

extern constinit const RoutineTable overlap_add_routines = {
    {.primitive = kinds<OverlapAdd>,
     .make = construct<OverlapAddRoutine>,
     .supports = takes_float32},
};

}  // namespace falconet::cpu
