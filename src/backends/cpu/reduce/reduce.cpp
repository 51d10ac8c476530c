// The routines for Reduce and Cumulative.
#include <limits>
#include <optional>

#include "backends/cpu/elementwise/interpreter.h"
#include "backends/cpu/kernels/reduce/kernels.h"
#include "backends/cpu/routines.h"
#include "backends/cpu/strided_copy.h"

namespace falconet::cpu {
namespace {

Op combining_op(ReduceOp op) {
  switch (op) {
    case ReduceOp::sum:
    case ReduceOp::mean: return Op::add;
    case ReduceOp::product: return Op::multiply;
    case ReduceOp::minimum:
    case ReduceOp::arg_minimum: return Op::minimum;
    case ReduceOp::maximum:
    case ReduceOp::arg_maximum: break;
  }
  return Op::maximum;
}

using ReduceKernel = KernelFor<kernel::reduce>;

// Vectors run along the innermost reduced axis if that is contiguous, and otherwise along the
// innermost kept one.
class ReduceRoutine final : public Routine {
 public:
  ReduceRoutine(const Reduce& reduce, ReduceKernel reduction, const StepContext& context)
      : output_(context.output()), reduce_(reduction), op_(combining_op(reduce.op)) {
    std::vector<HostOperand> inputs;
    for (const ValueId input : context.step.inputs) inputs.push_back(context.operand(input));
    // The first input that does not repeat along the reduced axes sets the order of the loops.
    const auto leader = std::ranges::max_element(inputs, {}, [](const HostOperand& each) {
      return std::ranges::count(each.strides, 0) == 0;
    });
    leader_ = static_cast<std::size_t>(leader - inputs.begin());
    Shape kept = merge_loops(inputs, reduce.axes);
    const Terms& terms = inputs_[leader_];
    by_columns_ = terms.reduced.back() != 1 && terms.kept.back() == 1 && to_.back() == 1;
    kernel = by_columns_ ? "down" : "across";

    const auto count = static_cast<double>(element_count(reduced_));
    double cycles = 0.25;
    if (!reduce.prologue.empty()) {
      cycles += prologue_.emplace(context.kernels, reduce.prologue).cycles_per_element();
    }
    if (!prologue_ && !by_columns_ && terms.reduced.back() != 1) {
      gather_ = context.kernels.find(kernel::copy);
      const Index length = std::max(reduced_.back(), terms_at_once);
      scratch.per_thread = TensorType{terms.address.dtype, {length}}.bytes();
    }
    if (reduce.op == ReduceOp::mean) {
      divisor_.fill(static_cast<float>(count));
      divide_ = context.kernels.find(kernel::elementwise, {.op = Op::divide});
    }
    loop_ = {kept, Cut::columns, cycles * count, context.threads()};
  }

  void run(const RunContext& context) const override {
    loop_.run(context, [&](const BlockLoop::Place& place, int thread) {
      for (Index first = 0; first < place.block.columns; first += results_at_once) {
        reduce_some(context, place, thread,
                    {first, std::min(first + results_at_once, place.block.columns)});
      }
    });
  }

 private:
  // This many results stay in the L1 cache while they are accumulated and divided.
  static constexpr Index results_at_once = 2048;
  // And this many terms that are gathered, or made by a prologue, until they are reduced.
  static constexpr Index terms_at_once = 4096;
  static constexpr Index least_prologue_rows = 16;

  struct Terms {
    HostAddress address;
    Strides kept;
    Strides reduced;
  };

  Shape merge_loops(std::span<const HostOperand> inputs, const Axes& axes) {
    std::vector kept_strides = {inputs[leader_].strides, output_.strides};
    std::vector reduced_strides = {permuted(inputs[leader_].strides, axes)};
    for (const HostOperand& input : inputs) {
      kept_strides.push_back(input.strides);
      reduced_strides.push_back(permuted(input.strides, axes));
    }
    Shape kept = merge_axes(output_.shape, kept_strides);
    reduced_ = merge_axes(permuted(inputs[0].shape, axes), reduced_strides);
    kept.insert(kept.rank() - 1, 1);  // A block is one row of results.
    for (Strides& strides : kept_strides) strides.insert(strides.rank() - 1, 0);
    to_ = kept_strides[1];
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      inputs_.push_back({inputs[i].address(), kept_strides[i + 2], reduced_strides[i + 1]});
    }
    return kept;
  }

  void reduce_some(const RunContext& context, const BlockLoop::Place& place, int thread,
                   Range results) const {
    const Index step = to_.back();
    ReduceJob job{.op = op_,
                  .by_columns = by_columns_,
                  .output = output_.data(context) +
                            (place.offset(to_) + results.begin * step) * bytes_of(output_.dtype),
                  .output_stride = step};
    job.block = by_columns_ ? Block{reduced_.back(), results.size()}
                            : Block{results.size(), reduced_.back()};
    const Shape outer = without(reduced_, reduced_.rank() - 1);
    AxisList index = AxisList::filled(outer.rank(), 0);
    do {
      std::array<BlockOperand, max_instructions> blocks;
      for (std::size_t i = 0; const auto& [address, kept, reduced] : inputs_) {
        const Index offset = place.offset(kept) + results.begin * kept.back() + dot(index, reduced);
        blocks.at(i++) = {address.data(context) + offset * bytes_of(address.dtype), address.dtype,
                          by_columns_ ? reduced.back() : kept.back(),
                          by_columns_ ? kept.back() : reduced.back()};
      }
      job.input = {blocks[0].data, blocks[0].row_stride};
      if (prologue_) {
        reduce_prologue(std::span(blocks).first(inputs_.size()), job);
      } else if (gather_) {
        reduce_gathered(blocks[0], job, context.scratch_of<std::byte>(thread));
      } else {
        reduce_(job);
      }
      job.is_first = false;
    } while (advance(index, outer));
    if (divide_) divide(reinterpret_cast<float*>(job.output), results.size());
  }

  // For rows with gaps, or that run backward.
  void reduce_gathered(const BlockOperand& input, ReduceJob job, std::byte* terms) const {
    const Index size = bytes_of(input.dtype);
    const auto [rows, columns] = job.block;
    const Index rows_at_once = std::max<Index>(terms_at_once / columns, 1);
    job.input = {terms, columns};
    for (Index row = 0; row < rows; row += rows_at_once) {
      job.block.rows = std::min(rows_at_once, rows - row);
      gather_({.source = input.data + row * input.row_stride * size,
               .target = terms,
               .size = size,
               .rows = {job.block.rows, input.row_stride * size, columns * size},
               .columns = {columns, input.column_stride * size, size}});
      reduce_(job);
      job.output += job.block.rows * job.output_stride * bytes_of(output_.dtype);
    }
  }

  // A result's terms are cut at the same places whatever the block, so threads change no bit.
  void reduce_prologue(std::span<const BlockOperand> inputs, const ReduceJob& whole) const {
    alignas(memory_alignment) float terms[terms_at_once];
    const Index granule = by_columns_ ? least_prologue_rows : 1;
    const Index columns = std::min(whole.block.columns, terms_at_once / granule);
    const Index rows = terms_at_once / columns / granule * granule;
    for (Index row = 0; row < whole.block.rows; row += rows) {
      for (Index column = 0; column < whole.block.columns; column += columns) {
        ReduceJob job = whole;
        job.block = {std::min(rows, whole.block.rows - row),
                     std::min(columns, whole.block.columns - column)};
        job.input = {reinterpret_cast<std::byte*>(terms), job.block.columns};
        job.output += (by_columns_ ? column : row) * whole.output_stride * Index{sizeof(float)};
        job.is_first &= (by_columns_ ? row : column) == 0;
        std::array<BlockOperand, max_instructions> parts;
        std::ranges::transform(inputs, parts.begin(), [&](BlockOperand part) {
          part.data += (row * part.row_stride + column * part.column_stride) * bytes_of(part.dtype);
          return part;
        });
        prologue_->run(std::span(parts).first(inputs.size()),
                       {reinterpret_cast<std::byte*>(terms), DType::f32, job.block.columns, 1},
                       job.block);
        reduce_(job);
      }
    }
  }

  // Contiguous results are one row for the elementwise kernels, and others a column.
  void divide(float* sums, Index count) const {
    const Index step = to_.back();
    divide_({{ElementwiseArgument{sums, step, false}, {divisor_.data(), 0, true}},
             {sums, step},
             step == 1 ? Block{1, count} : Block{count, 1}});
  }

  SmallVector<Terms, 1> inputs_;
  std::size_t leader_ = 0;
  HostOperand output_;
  Strides to_;
  Shape reduced_;
  bool by_columns_ = false;
  ReduceKernel reduce_;
  Op op_;
  std::optional<Interpreter> prologue_;
  KernelFor<kernel::copy> gather_;
  ElementwiseKernel divide_;
  std::array<float, max_lanes> divisor_{};
  BlockLoop loop_;
};

RoutinePtr make_reduce(const StepContext& context) {
  const auto& reduce = context.primitive<Reduce>();
  TensorType type = context.program.type(context.step.inputs[0]);
  if (!reduce.prologue.empty()) type.dtype = DType::f32;
  if (type.dtype == DType::boolean && reduce.op != ReduceOp::sum) type.dtype = DType::u8;
  const bool finds = reduce.op >= ReduceOp::arg_minimum;
  const ReduceKernel reduction =
      context.kernels.find(finds ? kernel::find_extremes : kernel::reduce, {.from = type.dtype});
  const bool is_too_long =
      finds && type.shape[reduce.axes[0]] > std::numeric_limits<std::int32_t>::max();
  if (!reduction || type.count() == 0 || is_too_long) return nullptr;
  return std::make_unique<ReduceRoutine>(reduce, reduction, context);
}

bool supports_prologue(const Program& /*program*/, const Step& step) {
  return Interpreter::composes(step.as<Reduce>()->prologue);
}

class CumulativeRoutine final : public Routine {
 public:
  CumulativeRoutine(KernelFor<kernel::cumulate> cumulate, const StepContext& context)
      : input_(context.input(0)), output_(context.output()), cumulate_(cumulate) {
    const auto& [combine, axis] = context.primitive<Cumulative>();
    op_ = combine == Combine::add ? Op::add : Op::multiply;
    strides_ = {without(output_.strides, axis), without(input_.strides, axis)};
    Shape extents = merge_axes(without(output_.shape, axis), strides_);
    const bool has_columns = strides_[0].back() == 1 && strides_[1].back() == 1;
    kernel = has_columns ? "down" : "across";
    const auto add_axis = [&](AxisList& list, Index value) {
      if (!has_columns) list.push_back(1);
      list.insert(list.rank() - 1, value);
    };
    add_axis(extents, output_.shape[axis]);
    add_axis(strides_[0], output_.strides[axis]);
    add_axis(strides_[1], input_.strides[axis]);
    loop_ = {extents, Cut::columns, has_columns ? 0.5 : 3, context.threads()};
  }

  void run(const RunContext& context) const override {
    loop_.run(context, [&](const BlockLoop::Place& place, int /*thread*/) {
      const auto matrix = [&](const HostOperand& operand, const Strides& strides) {
        return Matrix<std::byte>{
            operand.data(context) + place.offset(strides) * bytes_of(operand.dtype),
            strides[strides.rank() - 2]};
      };
      const auto [input, stride] = matrix(input_, strides_[1]);
      cumulate_({op_, {input, stride}, matrix(output_, strides_[0]), place.block});
    });
  }

 private:
  HostOperand input_;
  HostOperand output_;
  KernelFor<kernel::cumulate> cumulate_;
  Op op_;
  std::array<Strides, 2> strides_;  // The output's, and the input's.
  BlockLoop loop_;
};

RoutinePtr make_cumulative(const StepContext& context) {
  const Combine combine = context.primitive<Cumulative>().combine;
  const auto cumulate = context.kernels.find(
      kernel::cumulate, {.from = context.program.dtype(context.step.inputs[0])});
  if (!cumulate || (combine != Combine::add && combine != Combine::multiply)) return nullptr;
  return std::make_unique<CumulativeRoutine>(cumulate, context);
}

}  // namespace

extern constinit const RoutineTable reduce_routines = {
    {.primitive = kinds<Reduce>,
     .make = make_reduce,
     .takes_types = always,
     .supports = supports_prologue,
     .set_traits = writes_any_layout},
    {.primitive = kinds<Cumulative>,
     .make = make_cumulative,
     .takes_types = always,
     .set_traits = writes_any_layout},
};

}  // namespace falconet::cpu
