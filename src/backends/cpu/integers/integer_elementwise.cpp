// The routines for ChooseQuantization, Quantize, Lookup and CombineBytes.
#include <optional>
#include <vector>

#include "backends/cpu/block_loop.h"
#include "backends/cpu/kernels/copy/kernels.h"
#include "backends/cpu/kernels/integers/kernels.h"
#include "backends/cpu/kernels/reduce/kernels.h"
#include "backends/cpu/routines.h"

namespace falconet::cpu {
namespace {

// Rows shorter than this are gathered into runs, which wastes no part of a vector.
constexpr Index least_direct_run = 256;
constexpr Index most_gathered = 1024;
constexpr double cycles_per_byte = 0.4;

// Hands a kernel contiguous runs of up to two inputs and of the output, whatever their strides.
class ContiguousRoutine : public Routine {
 public:
  void run(const RunContext& context) const final {
    loop_.run(context, [&](const BlockLoop::Place& place, int /*thread*/) {
      const auto [rows, columns] = place.block;
      const Index step = std::min(columns, is_direct_ ? columns : most_gathered);
      const Index row_step = is_direct_ ? 1 : most_gathered / step;
      for (Index row = 0; row < rows; row += row_step) {
        for (Index column = 0; column < columns; column += step) {
          run_part(context, {place.outer,
                             place.position,
                             place.row + row,
                             place.column + column,
                             {std::min(row_step, rows - row), std::min(step, columns - column)}});
        }
      }
    });
  }

 protected:
  using Runs = std::array<std::byte*, 3>;  // The output's first.

  ContiguousRoutine(const StepContext& context, std::size_t inputs)
      : copy_(context.kernels.find(kernel::copy)) {
    kernel = "bytes";
    operands_.push_back(context.output());
    for (const ValueId input : std::span(context.step.inputs).first(inputs)) {
      operands_.push_back(context.operand_like(input, layout_like(operands_.front())));
    }
    for (const HostOperand& operand : operands_) strides_.push_back(operand.strides);
    const Shape extents = merge_axes(operands_.front().shape, strides_, 2);
    is_direct_ = extents.back() >= least_direct_run &&
                 std::all_of(strides_.begin(), strides_.end(),
                             [](const Strides& strides) { return strides.back() == 1; });
    loop_ = {extents, Cut::either, cycles_per_byte, context.threads()};
  }

 private:
  virtual void compute(const RunContext& context, const Runs& runs, Index count) const = 0;

  void run_part(const RunContext& context, const BlockLoop::Place& part) const {
    alignas(memory_alignment) std::byte gathered[3][most_gathered * sizeof(float)];
    const auto [rows, columns] = part.block;
    Runs runs{};
    std::optional<CopyJob> scatter;
    for (std::size_t i = 0; i < operands_.size(); ++i) {
      const Index size = bytes_of(operands_[i].dtype);
      const Strides& strides = strides_[i];
      const Index row_step = strides[strides.rank() - 2] * size;
      const Index column_step = strides.back() * size;
      std::byte* place = operands_[i].data(context) + part.offset(strides) * size;
      const bool is_run = column_step == size && (rows == 1 || row_step == columns * size);
      runs.at(i) = is_run ? place : gathered[i];
      if (is_run) continue;
      if (i == 0) {
        scatter = {
            gathered[0], place, size, {}, {rows, columns, row_step}, {columns, 1, column_step}};
      } else {
        copy_({place,
               gathered[i],
               size,
               {},
               {rows, row_step, columns * size},
               {columns, column_step, size}});
      }
    }
    compute(context, runs, rows * columns);
    if (scatter) copy_(*scatter);
  }

  KernelFor<kernel::copy> copy_;
  std::vector<HostOperand> operands_;
  std::vector<Strides> strides_;  // Theirs, over the merged axes.
  bool is_direct_ = false;
  BlockLoop loop_;
};

Byte* as_bytes(std::byte* run) {
  return reinterpret_cast<Byte*>(run);
}

class ChooseQuantizationRoutine final : public Routine {
 public:
  explicit ChooseQuantizationRoutine(const StepContext& context)
      : input_(context.input(0)),
        output_(context.output().address()),
        reduce_(context.kernels.find(kernel::reduce, {.from = DType::f32})) {
    kernel = "across";
    const Axes order = memory_order(input_.shape, input_.strides);
    strides_ = permuted(input_.strides, order);
    rows_ = merge_axes(permuted(input_.shape, order), {&strides_, 1});
    if (strides_.back() != 1) return;
    row_length_ = rows_.back();
    rows_.back() = 1;
  }

  void run(const RunContext& context) const override {
    // The second kernel finds this many in the L1 cache.
    constexpr Index most_at_once = 4096;
    float lowest = 0;
    float highest = 0;
    AxisList index = AxisList::filled(rows_.rank(), 0);
    do {
      const float* row = input_.data<float>(context) + dot(index, strides_);
      for (Index first = 0; first < row_length_; first += most_at_once) {
        const auto fold = [&](Op op, float& extreme) {
          reduce_({.op = op,
                   .input = {reinterpret_cast<const std::byte*>(row + first)},
                   .block = {1, std::min(most_at_once, row_length_ - first)},
                   .output = reinterpret_cast<std::byte*>(&extreme),
                   .is_first = false});
        };
        fold(Op::minimum, lowest);
        fold(Op::maximum, highest);
      }
    } while (advance(index, rows_));
    std::ranges::copy(ChooseQuantization::for_range(lowest, highest), output_.data<float>(context));
  }

 private:
  HostOperand input_;
  HostAddress output_;
  KernelFor<kernel::reduce> reduce_;
  Shape rows_;  // Each is contiguous.
  Strides strides_;
  Index row_length_ = 1;
};

RoutinePtr make_choose_quantization(const StepContext& context) {
  const bool is_empty = context.program.type(context.step.inputs[0]).count() == 0;
  return is_empty ? nullptr : construct<ChooseQuantizationRoutine>(context);
}

class QuantizeRoutine final : public ContiguousRoutine {
 public:
  explicit QuantizeRoutine(const StepContext& context)
      : ContiguousRoutine(context, 1),
        kernel_(context.kernels.find(kernel::quantize)),
        quantize_(context.primitive<Quantize>()),
        scale_(context.input(1)),
        zero_point_(context.input(2)) {}

 private:
  void compute(const RunContext& context, const Runs& runs, Index count) const override {
    const Rounding rounding{static_cast<int>(*zero_point_.data<float>(context)), quantize_.lowest,
                            quantize_.highest};
    kernel_(reinterpret_cast<const float*>(runs[1]), *scale_.data<float>(context),
            OutputRange(rounding), as_bytes(runs[0]), count);
  }

  KernelFor<kernel::quantize> kernel_;
  Quantize quantize_;
  HostOperand scale_;
  HostOperand zero_point_;
};

class LookupRoutine final : public ContiguousRoutine {
 public:
  explicit LookupRoutine(const StepContext& context)
      : ContiguousRoutine(context, 1),
        kernel_(context.kernels.find(kernel::look_up)),
        lookup_(context.primitive<Lookup>()) {}

 private:
  void compute(const RunContext& /*context*/, const Runs& runs, Index count) const override {
    kernel_(as_bytes(runs[1]), lookup_.table.data(), as_bytes(runs[0]), count);
  }

  KernelFor<kernel::look_up> kernel_;
  const Lookup& lookup_;
};

class CombineRoutine final : public ContiguousRoutine {
 public:
  explicit CombineRoutine(const StepContext& context)
      : ContiguousRoutine(context, 2),
        kernel_(context.kernels.find(kernel::combine_bytes)),
        combine_(context.primitive<CombineBytes>()) {}

 private:
  void compute(const RunContext& /*context*/, const Runs& runs, Index count) const override {
    kernel_(as_bytes(runs[1]), as_bytes(runs[2]), combine_, as_bytes(runs[0]), count);
  }

  KernelFor<kernel::combine_bytes> kernel_;
  CombineParameters combine_;
};

template <typename SomePrimitive, typename SomeRoutine>
constexpr RoutineEntry elementwise_entry = {.primitive = kinds<SomePrimitive>,
                                            .make = construct<SomeRoutine>,
                                            .takes_types = always,
                                            .set_traits = writes_any_layout,
                                            .may_overwrite = always};

}  // namespace

extern constinit const RoutineTable integer_elementwise_routines = {
    {.primitive = kinds<ChooseQuantization>, .make = make_choose_quantization},
    elementwise_entry<Quantize, QuantizeRoutine>,
    elementwise_entry<Lookup, LookupRoutine>,
    elementwise_entry<CombineBytes, CombineRoutine>,
};

}  // namespace falconet::cpu
