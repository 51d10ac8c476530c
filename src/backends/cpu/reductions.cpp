// The routines for Reduce, Softmax and Normalize.
#include <limits>

#include "backends/cpu/routines.h"
#include "backends/cpu/strided_copy.h"

namespace falconet::cpu {
namespace {

// An input and an output as a stack of matrices, whose columns lie along one chosen axis.
struct Lines {
  Lines(const StepContext& context, Index axis)
      : input(context.input(0, Layout::rows)), output(context.output()) {
    std::array strides = {without(input.strides, axis), without(output.strides, axis)};
    extents = merge_axes(without(input.shape, axis), strides);
    extents.push_back(input.shape[axis]);
    from = strides[0];
    from.push_back(input.strides[axis]);
    to = strides[1];
    to.push_back(output.strides[axis]);
  }

  bool are_contiguous() const {
    return extents.back() == 1 || (from.back() == 1 && to.back() == 1);
  }

  void swap_rows_and_columns() {
    for (AxisList* list : {&extents, &from, &to}) std::swap(list->end()[-2], list->back());
  }

  BlockJob job(const RunContext& context, const BlockWalk::Place& place) const {
    return {place.matrix(input.data<const float>(context), from),
            place.matrix(output.data<float>(context), to), place.block};
  }

  HostOperand input;
  HostOperand output;
  Shape extents;
  Strides from;
  Strides to;
};

class SoftmaxRoutine final : public Routine {
 public:
  SoftmaxRoutine(const Softmax& softmax, const StepContext& context)
      : kernels_(context.kernels.vectors), lines_(context, softmax.axis) {
    const Index length = lines_.extents.back();
    const bool across = lines_.are_contiguous() && length >= max_lanes;
    if (!across) lines_.swap_rows_and_columns();
    softmax_ = across ? kernels_.softmax_across : kernels_.softmax_down;
    stages_ = !lines_.are_contiguous();
    kernel = across ? "across" : "down";
    if (stages_)
      scratch.per_thread = static_cast<std::size_t>(length * staged_lines) * sizeof(float);
    walk_ = {lines_.extents, across ? Cut::rows : Cut::columns, 2, context.threads()};
  }

  void run(const RunContext& context) const override {
    walk_.run(context, [&](const BlockWalk::Place& place, int thread) {
      const BlockJob job = lines_.job(context, place);
      stages_ ? run_staged(job, context.scratch_of<float>(thread)) : softmax_(job);
    });
  }

 private:
  // Lines too short to fill a vector are turned, so that vectors run across many of them.
  static constexpr Index staged_lines = 256;

  void run_staged(const BlockJob& job, float* staged) const {
    const Strides from = {job.input.stride, lines_.from.back()};
    const Strides to = {job.output.stride, lines_.to.back()};
    for (Index line = 0; line < job.block.columns; line += staged_lines) {
      const Index count = std::min(staged_lines, job.block.columns - line);
      const TensorType type{DType::f32, {job.block.rows, count}};
      StridedCopy(kernels_, type, from, {count, 1})
          .run_here(job.input.data + line * from[1], staged);
      softmax_({{staged, count}, {staged, count}, {job.block.rows, count}});
      StridedCopy(kernels_, type, {count, 1}, to).run_here(staged, job.output.data + line * to[1]);
    }
  }

  const VectorKernels& kernels_;
  Lines lines_;
  BlockKernel softmax_;
  bool stages_;
  BlockWalk walk_;
};

class NormalizeRoutine final : public Routine {
 public:
  NormalizeRoutine(const Normalize& normalize, const StepContext& context)
      : attributes_(normalize),
        normalize_(context.kernels.vectors.normalize),
        lines_(context, context.program.shape(context.step.inputs[0]).rank() - 1),
        scale_(context.input(1, Layout::rows)),
        bias_(context.input(2, Layout::rows)),
        walk_(lines_.extents, Cut::rows, 1, context.threads()) {
    kernel = "rows";
  }

  void run(const RunContext& context) const override {
    walk_.run(context, [&](const BlockWalk::Place& place, int /*thread*/) {
      normalize_({lines_.job(context, place), scale_.data<float>(context),
                  bias_.data<float>(context), attributes_.epsilon, attributes_.centered});
    });
  }

 private:
  Normalize attributes_;
  void (*normalize_)(const NormalizeJob&);
  Lines lines_;
  HostOperand scale_;
  HostOperand bias_;
  BlockWalk walk_;
};

// Each result folds `reduced_` elements. Vectors run along the innermost reduced axis if that is
// contiguous, and otherwise along the innermost kept one.
class ReduceRoutine final : public Routine {
 public:
  ReduceRoutine(const Reduce& reduce, const StepContext& context)
      : input_(context.input(0)), output_(context.output()) {
    std::array kept_strides = {input_.strides, output_.strides};
    Shape kept = merge_axes(output_.shape, kept_strides);
    from_ = kept_strides[0];
    to_ = kept_strides[1];
    reduced_strides_ = permuted(input_.strides, reduce.axes);
    reduced_ = merge_axes(permuted(input_.shape, reduce.axes), {&reduced_strides_, 1});
    down_ = reduced_strides_.back() != 1 && from_.back() == 1 && to_.back() == 1;
    for (AxisList* list : {&kept, &from_, &to_}) list->insert(list->rank() - 1, 1);

    constexpr float infinity = std::numeric_limits<float>::infinity();
    const VectorKernels& kernels = context.kernels.vectors;
    const auto count = static_cast<double>(element_count(reduced_));
    ReduceKernels kind = kernels.sum;
    divisor_.fill(reduce.op == ReduceOp::mean ? static_cast<float>(count) : 1);
    if (reduce.op == ReduceOp::minimum) {
      kind = kernels.minimum;
      identity_.fill(infinity);
    } else if (reduce.op == ReduceOp::maximum) {
      kind = kernels.maximum;
      identity_.fill(-infinity);
    }
    reduce_ = down_ ? kind.down : kind.across;
    start_ = kernels.strip(Op::add);  // Each identity is its own double.
    divide_ = kernels.strip(Op::divide);
    kernel = down_ ? "down" : "across";
    walk_ = {kept, Cut::columns, 0.25 * count, context.threads()};
  }

  void run(const RunContext& context) const override {
    walk_.run(context, [&](const BlockWalk::Place& place, int /*thread*/) {
      const float* input = input_.data<float>(context) + place.offset(from_);
      float* output = output_.data<float>(context) + place.offset(to_);
      for (Index first = 0; first < place.block.columns; first += results_at_once) {
        reduce_some(input + first * from_.back(), output + first * to_.back(),
                    std::min(results_at_once, place.block.columns - first));
      }
    });
  }

 private:
  // So many stay in the first-level cache while they are started, folded and divided.
  static constexpr Index results_at_once = 2048;

  void reduce_some(const float* input, float* output, Index count) const {
    // Contiguous results are one row for the elementwise kernels, and others a column.
    const Index step = to_.back();
    const Block block = step == 1 ? Block{1, count} : Block{count, 1};
    const StripArgument results{output, step, false};
    const StripArgument identity{identity_.data(), 0, true};
    start_({{identity, identity}, {output, step}, block});
    fold(input, output, count);
    if (divisor_[0] != 1) divide_({{results, {divisor_.data(), 0, true}}, {output, step}, block});
  }

  void fold(const float* input, float* output, Index count) const {
    // An innermost axis with gaps is walked like the outer ones, an element at a time.
    const bool has_run = down_ || reduced_strides_.back() == 1;
    const Shape outer = sublist(reduced_, 0, reduced_.rank() - (has_run ? 1 : 0));
    AxisList index = AxisList::filled(outer.rank(), 0);
    do {
      const float* first = input + dot(index, reduced_strides_);
      if (down_) {
        reduce_({{first, reduced_strides_.back()}, {output, 0}, {reduced_.back(), count}});
      } else {
        reduce_(
            {{first, from_.back()}, {output, to_.back()}, {count, has_run ? reduced_.back() : 1}});
      }
    } while (advance(index, outer));
  }

  HostOperand input_;
  HostOperand output_;
  Strides from_;
  Strides to_;
  Shape reduced_;
  Strides reduced_strides_;
  bool down_ = false;
  BlockKernel reduce_ = nullptr;
  StripKernel start_ = nullptr;
  StripKernel divide_ = nullptr;
  std::array<float, max_lanes> identity_{};
  std::array<float, max_lanes> divisor_{};
  BlockWalk walk_;
};

}  // namespace

RoutinePtr make_routine(const Reduce& reduce, const StepContext& context) {
  const bool has_kernel = reduce.op == ReduceOp::sum || reduce.op == ReduceOp::mean ||
                          reduce.op == ReduceOp::minimum || reduce.op == ReduceOp::maximum;
  if (!has_kernel || context.program.type(context.step.inputs[0]).count() == 0) return nullptr;
  return std::make_unique<ReduceRoutine>(reduce, context);
}

RoutinePtr make_routine(const Softmax& softmax, const StepContext& context) {
  return std::make_unique<SoftmaxRoutine>(softmax, context);
}

RoutinePtr make_routine(const Normalize& normalize, const StepContext& context) {
  return std::make_unique<NormalizeRoutine>(normalize, context);
}

}  // namespace falconet::cpu
