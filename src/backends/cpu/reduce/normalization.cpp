// The routines for Reduce, Softmax and Normalize.
#include <cmath>
#include <limits>

#include "backends/cpu/kernels/elementwise/kernels.h"
#include "backends/cpu/kernels/reduce/kernels.h"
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

  BlockJob job(const RunContext& context, const BlockLoop::Place& place) const {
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
  explicit SoftmaxRoutine(const StepContext& context)
      : copies_(context.kernels), lines_(context, context.primitive<Softmax>().axis) {
    const Index length = lines_.extents.back();
    const bool by_rows = lines_.are_contiguous() && length >= max_lanes;
    if (!by_rows) lines_.swap_rows_and_columns();
    softmax_ = context.kernels.find(by_rows ? kernel::softmax_rows : kernel::softmax_columns);
    packs_input_ = !lines_.are_contiguous();
    kernel = by_rows ? "across" : "down";
    if (packs_input_)
      scratch.per_thread = static_cast<std::size_t>(length * packed_lines) * sizeof(float);
    loop_ = {lines_.extents, by_rows ? Cut::rows : Cut::columns, 2, context.threads()};
  }

  void run(const RunContext& context) const override {
    loop_.run(context, [&](const BlockLoop::Place& place, int thread) {
      const BlockJob job = lines_.job(context, place);
      packs_input_ ? run_packed(job, context.scratch_of<float>(thread)) : softmax_(job);
    });
  }

 private:
  // Lines too short to fill a vector are transposed, so that a vector spans many of them.
  static constexpr Index packed_lines = 256;

  void run_packed(const BlockJob& job, float* packed) const {
    const Strides from = {job.input.stride, lines_.from.back()};
    const Strides to = {job.output.stride, lines_.to.back()};
    for (Index line = 0; line < job.block.columns; line += packed_lines) {
      const Index count = std::min(packed_lines, job.block.columns - line);
      const TensorType type{DType::f32, {job.block.rows, count}};
      StridedCopy(copies_, type, from, {count, 1})
          .run_here(job.input.data + line * from[1], packed);
      softmax_({{packed, count}, {packed, count}, {job.block.rows, count}});
      StridedCopy(copies_, type, {count, 1}, to).run_here(packed, job.output.data + line * to[1]);
    }
  }

  CopyKernels copies_;
  Lines lines_;
  BlockKernel softmax_;
  bool packs_input_;
  BlockLoop loop_;
};

class NormalizeRoutine final : public Routine {
 public:
  explicit NormalizeRoutine(const StepContext& context)
      : attributes_(context.primitive<Normalize>()),
        normalize_(context.kernels.find(kernel::normalize)),
        lines_(context, context.program.shape(context.step.inputs[0]).rank() - 1),
        scale_(context.input(1, Layout::rows)),
        bias_(context.input(2, Layout::rows)),
        loop_(lines_.extents, Cut::rows, 1, context.threads()) {
    kernel = "rows";
  }

  void run(const RunContext& context) const override {
    loop_.run(context, [&](const BlockLoop::Place& place, int /*thread*/) {
      normalize_({lines_.job(context, place), scale_.data<float>(context),
                  bias_.data<float>(context), attributes_.epsilon, attributes_.centered});
    });
  }

 private:
  Normalize attributes_;
  KernelFor<kernel::normalize> normalize_;
  Lines lines_;
  HostOperand scale_;
  HostOperand bias_;
  BlockLoop loop_;
};

// Each result reduces `reduced_` elements. Vectors run along the innermost reduced axis if that is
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
    by_columns_ = reduced_strides_.back() != 1 && from_.back() == 1 && to_.back() == 1;
    for (AxisList* list : {&kept, &from_, &to_}) list->insert(list->rank() - 1, 1);

    constexpr float infinity = std::numeric_limits<float>::infinity();
    const Kernels& kernels = context.kernels;
    const auto count = static_cast<double>(element_count(reduced_));
    Op op = Op::add;
    divisor_.fill(reduce.op == ReduceOp::mean ? static_cast<float>(count) : 1);
    if (reduce.op == ReduceOp::minimum) {
      op = Op::minimum;
      identity_.fill(infinity);
    } else if (reduce.op == ReduceOp::maximum) {
      op = Op::maximum;
      identity_.fill(-infinity);
    }
    reduce_ = kernels.find(by_columns_ ? kernel::reduce_columns : kernel::reduce_rows, {.op = op});
    start_ = kernels.find(kernel::elementwise,
                          {.op = Op::add});  // Adding an identity to itself fills with it.
    divide_ = kernels.find(kernel::elementwise, {.op = Op::divide});
    kernel = by_columns_ ? "down" : "across";
    loop_ = {kept, Cut::columns, 0.25 * count, context.threads()};
  }

  void run(const RunContext& context) const override {
    loop_.run(context, [&](const BlockLoop::Place& place, int /*thread*/) {
      const float* input = input_.data<float>(context) + place.offset(from_);
      float* output = output_.data<float>(context) + place.offset(to_);
      for (Index first = 0; first < place.block.columns; first += results_at_once) {
        reduce_some(input + first * from_.back(), output + first * to_.back(),
                    std::min(results_at_once, place.block.columns - first));
      }
    });
  }

 private:
  // This many results stay in the L1 cache while they are initialized, accumulated and divided.
  static constexpr Index results_at_once = 2048;

  void reduce_some(const float* input, float* output, Index count) const {
    // Contiguous results are one row for the elementwise kernels, and others a column.
    const Index step = to_.back();
    const Block block = step == 1 ? Block{1, count} : Block{count, 1};
    const ElementwiseArgument results{output, step, false};
    const ElementwiseArgument identity{identity_.data(), 0, true};
    start_({{identity, identity}, {output, step}, block});
    accumulate(input, output, count);
    if (divisor_[0] != 1) divide_({{results, {divisor_.data(), 0, true}}, {output, step}, block});
  }

  void accumulate(const float* input, float* output, Index count) const {
    // An innermost axis with gaps is walked like the outer ones, an element at a time.
    const bool has_run = by_columns_ || reduced_strides_.back() == 1;
    const Shape outer = sublist(reduced_, 0, reduced_.rank() - (has_run ? 1 : 0));
    AxisList index = AxisList::filled(outer.rank(), 0);
    do {
      const float* first = input + dot(index, reduced_strides_);
      if (by_columns_) {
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
  bool by_columns_ = false;
  BlockKernel reduce_;
  ElementwiseKernel start_;
  ElementwiseKernel divide_;
  std::array<float, max_lanes> identity_{};
  std::array<float, max_lanes> divisor_{};
  BlockLoop loop_;
};

RoutinePtr make_reduce(const StepContext& context) {
  const auto& reduce = context.primitive<Reduce>();
  const bool has_kernel = reduce.op == ReduceOp::sum || reduce.op == ReduceOp::mean ||
                          reduce.op == ReduceOp::minimum || reduce.op == ReduceOp::maximum;
  if (!has_kernel || context.program.type(context.step.inputs[0]).count() == 0) return nullptr;
  return std::make_unique<ReduceRoutine>(reduce, context);
}

bool is_first_input(const Program& /*program*/, const Step& /*step*/, std::size_t input) {
  return input == 0;
}

void set_normalize_traits(const StepQuery& /*query*/, StepTraits& traits) {
  traits.inputs[0] = traits.inputs[1] = traits.inputs[2] = traits.outputs[0] = Layout::rows;
}

bool has_normal_epsilon(const Step& step) {
  return std::isnormal(step.as<Normalize>()->epsilon);
}

}  // namespace

extern constinit const RoutineTable reductions_routines = {
    {.primitive = kinds<Reduce>, .make = make_reduce, .set_traits = writes_any_layout},
    {.primitive = kinds<Softmax>,
     .make = construct<SoftmaxRoutine>,
     .set_traits = writes_any_layout,
     .may_overwrite = is_first_input,
     .flushes_subnormals = always},
    {.primitive = kinds<Normalize>,
     .make = construct<NormalizeRoutine>,
     .set_traits = set_normalize_traits,
     .may_overwrite = is_first_input,
     .flushes_subnormals = has_normal_epsilon},
};

}  // namespace falconet::cpu
