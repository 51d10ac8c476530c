// The routine for OverlapAdd.
#include <algorithm>

#include "backends/cpu/kernels/elementwise/kernels.h"
#include "backends/cpu/parallel_loop.h"
#include "backends/cpu/routines.h"

namespace falconet::cpu {
namespace {

// Sees the output as lines along the axis, whose points are runs of contiguous channels. It clears
// a few lines or a part of one, and adds the taps that fall on it.
class OverlapAddRoutine final : public Routine {
 public:
  explicit OverlapAddRoutine(const StepContext& context)
      : input_(context.input(0)),
        output_(context.output()),
        add_(context.kernels.find(kernel::elementwise, {.op = Op::add})) {
    const auto& [axis, window] = context.primitive<OverlapAdd>();
    strides_ = {without(output_.strides, axis), without(without(input_.strides, axis), axis)};
    lines_ = merge_axes(without(output_.shape, axis), strides_);
    if (strides_[0].back() == 1 && strides_[1].back() == 1) {
      channels_ = std::exchange(lines_.back(), 1);
      lines_ = merge_axes(lines_, strides_);
    }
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
    size_ = output_.shape[axis];
    sheets_ = without(lines_, lines_.rank() - 1);
    pieces_ = divide_up(size_, divide_up(cached_floats, channels_));
    lines_at_once_ = std::max<Index>(cached_floats / (size_ * channels_), 1);
    loop_ = {element_count(sheets_) * pieces_, lines_.back(), lines_at_once_,
             task_count(cycles, context.threads())};
  }

  void run(const RunContext& context) const override {
    loop_.run(context, [&](Index piece, Range lines, int /*thread*/) {
      for (Index first = lines.begin; first < lines.end; first += lines_at_once_) {
        const auto rows = [&](const HostOperand& operand, const Strides& strides) {
          const Index offset =
              offset_at(piece / pieces_, sheets_, strides) + first * strides.back();
          return Matrix<float>{operand.data<float>(context) + offset, strides.back()};
        };
        add_up(rows(input_, strides_[1]), rows(output_, strides_[0]),
               std::min(lines_at_once_, lines.end - first),
               even_part(size_, pieces_, piece % pieces_));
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

  // The operands have a row for each line.
  void add_up(Matrix<float> input, Matrix<float> output, Index lines, Range points) const {
    const Index run = point_stride_ == channels_ ? points.size() : 1;
    for (Index line = 0; line < lines; ++line) {
      for (Index point = points.begin; point < points.end; point += run) {
        std::fill_n(output.data + line * output.stride + point * point_stride_, run * channels_,
                    0.0F);
      }
    }
    const Index reach = (inner_.count - 1) * inner_.spacing;
    const Range outer = outer_.steps_on({points.begin - reach, points.end}, first_);
    for (Index step = outer.begin; step < outer.end; ++step) {
      const Index origin = first_ + step * outer_.spacing;
      const Range inner = inner_.steps_on(points, origin);
      if (inner.size() <= 0) continue;
      add_runs({input.data + step * outer_.stride + inner.begin * inner_.stride, input.stride,
                inner_.stride},
               {output.data + (origin + inner.begin * inner_.spacing) * point_stride_,
                output.stride, inner_.spacing * point_stride_},
               {lines, inner.size()});
    }
  }

  void add_runs(Image<const float> terms, Image<float> sums, Block lines_by_points) const {
    const auto [lines, count] = lines_by_points;
    const auto add = [&](Matrix<const float> from, Matrix<float> to, Block block) {
      add_({{ElementwiseArgument{to.data, to.stride, false}, {from.data, from.stride, false}},
            to,
            block});
    };
    if (terms.pixel_stride == channels_ && sums.pixel_stride == channels_) {
      return add({terms.data, terms.line_stride}, {sums.data, sums.line_stride},
                 {lines, count * channels_});
    }
    for (Index line = 0; line < lines;
         ++line, terms.data += terms.line_stride, sums.data += sums.line_stride) {
      if (channels_ >= least_channels) {
        add({terms.data, terms.pixel_stride}, {sums.data, sums.pixel_stride}, {count, channels_});
        continue;
      }
      for (Index channel = 0; channel < channels_; ++channel) {
        for (Index i = 0; i < count; ++i) {
          sums.data[i * sums.pixel_stride + channel] +=
              terms.data[i * terms.pixel_stride + channel];
        }
      }
    }
  }

  HostOperand input_;
  HostOperand output_;
  ElementwiseKernel add_;
  Shape lines_;
  std::array<Strides, 2> strides_;  // The output's and the input's, over `lines_`.
  Shape sheets_;                    // All axes of `lines_` but the last.
  Index lines_at_once_ = 1;
  Index size_ = 0;    // Of a line, in points.
  Index pieces_ = 1;  // That it is cut into.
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
