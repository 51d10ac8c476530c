#include "backends/cpu/elementwise/typed_interpreter.h"

#include <algorithm>

#include "backends/reference/scalar_math.h"
#include "core/element.h"
#include "core/memory.h"

namespace falconet::cpu {
namespace {

// All instructions' values together, and the most of any one.
constexpr Index typed_buffer_bytes = 32 << 10;
constexpr Index longest_typed_chunk = 4 << 10;

// The type that an operation computes in. A condition's does not count.
DType argument_type(const Expression& expression, const Instruction& instruction) {
  return expression[instruction.arguments.at(instruction.op == Op::select ? 1 : 0)].dtype;
}

bool has_exact_form(Op op) {
  return (op <= Op::sqrt || (op >= Op::add && op <= Op::divide) || op >= Op::minimum) &&
         op != Op::leaky_relu;
}

TypedKernel kernel_for(const Kernels& kernels, Op op, DType dtype) {
  if (dtype == DType::f64 && !has_exact_form(op))
    return kernels.find(kernel::double_function, {.op = op});
  const bool suits = is_float(dtype) ? dtype == DType::f64 || op == Op::cast || is_comparison(op)
                                     : op != Op::leaky_relu;
  return suits ? kernels.find(kernel::typed_elementwise, {.from = dtype}) : TypedKernel();
}

void call_library(const TypedJob& job) {
  for (Index i = 0; i < job.count; ++i) {
    const auto offset = i * Index{sizeof(double)};
    const auto argument = [&](std::size_t number) {
      return read_unaligned<double>(job.arguments.at(number) + offset);
    };
    const double result = reference::apply(job.op, argument(0), argument(1), argument(2));
    std::memcpy(job.output + offset, &result, sizeof(result));
  }
}

}  // namespace

bool TypedInterpreter::accepts(const Kernels& kernels, const Expression& expression) {
  return argument_count(expression.back().op) > 0 &&
         std::ranges::all_of(expression, [&](const Instruction& each) {
           const bool narrows_result = each.op == Op::cast && &each == &expression.back();
           if ((is_half(each.dtype) && !narrows_result) || each.op == Op::saturate ||
               each.op == Op::scale_shift)
             return false;
           if (argument_count(each.op) == 0) return true;
           const DType dtype = argument_type(expression, each);
           const bool counts_in_bools = dtype == DType::boolean && each.op != Op::cast &&
                                        (each.op < Op::minimum || each.op == Op::shift_left) &&
                                        each.op != Op::bit_not;
           return dtype == DType::f64 || (!counts_in_bools && kernel_for(kernels, each.op, dtype));
         });
}

TypedInterpreter::TypedInterpreter(const Kernels& kernels, const Expression& expression)
    : expression_(expression), copy_(kernels.find(kernel::copy)) {
  if (const DType dtype = expression.back().dtype; is_half(dtype)) {
    narrow_ = kernels.find(kernel::convert, {.from = DType::f32, .to = dtype});
  }
  for (const Instruction& each : expression) {
    kernels_.push_back(argument_count(each.op) > 0
                           ? kernel_for(kernels, each.op, argument_type(expression, each))
                           : TypedKernel());
  }
}

double TypedInterpreter::cycles_per_element() const {
  constexpr double cycles_per_byte = 0.05;
  constexpr double slow_cycles = 10;
  double cycles = 0;
  for (const Instruction& each : expression_) {
    const bool is_slow =
        divides_integers(each) || (!has_exact_form(each.op) && each.op != Op::leaky_relu);
    cycles += is_slow ? slow_cycles : cycles_per_byte * static_cast<double>(size_of(each.dtype));
  }
  return cycles;
}

// A chunk is some whole rows, or a part of one. Kernels see it as one run, so an operand that has
// gaps or repeats is gathered into a buffer first, and such an output is scattered from one.
class TypedInterpreter::Execution {
 public:
  Execution(const TypedInterpreter& plan, std::span<const BlockOperand> inputs,
            const BlockOperand& output)
      : plan_(plan), inputs_(inputs), output_(output) {}

  bool run(Block whole) {
    std::size_t widest = plan_.narrow_ ? sizeof(float) : 1;
    for (const Instruction& each : plan_.expression_)
      widest = std::max(widest, size_of(each.dtype));
    buffer_bytes_ =
        std::min(typed_buffer_bytes / std::ssize(plan_.expression_), longest_typed_chunk) &
        -static_cast<Index>(memory_alignment);
    const Index elements = buffer_bytes_ / static_cast<Index>(widest);
    const Block size{std::max<Index>(elements / whole.columns, 1),
                     std::min(whole.columns, elements)};
    for (column_ = 0; column_ < whole.columns; column_ += size.columns) {
      for (row_ = 0; row_ < whole.rows; row_ += size.rows) {
        part_ = {std::min(size.rows, whole.rows - row_),
                 std::min(size.columns, whole.columns - column_)};
        if (!run_chunk()) return false;
      }
    }
    return true;
  }

 private:
  bool run_chunk() {
    const Expression& expression = plan_.expression_;
    const Index count = part_.rows * part_.columns;
    for (std::size_t number = 0; number < expression.size(); ++number) {
      const Instruction& instruction = expression[number];
      std::byte* buffer = buffers_ + static_cast<Index>(number) * buffer_bytes_;
      if (instruction.op == Op::operand) {
        values_[number] = gather(inputs_[instruction.arguments[0]], buffer);
      } else if (instruction.op == Op::constant) {
        std::byte element[sizeof(double)];
        store_element(instruction.dtype, element, instruction.constant);
        values_[number] = gather({element, instruction.dtype, 0, 0}, buffer);
      } else {
        const bool writes_output =
            number + 1 == expression.size() && is_direct(output_) && !plan_.narrow_;
        values_[number] = writes_output ? address_in(output_) : buffer;
        TypedJob job{instruction.op, instruction.dtype, {}, values_[number], count};
        for (std::size_t i = 0; i < job.arguments.size(); ++i) {
          job.arguments.at(i) =
              values_[instruction.arguments.at(i < argument_count(job.op) ? i : 0)];
        }
        const TypedKernel& kernel = plan_.kernels_[number];
        if (!kernel) call_library(job);
        if (kernel && !kernel(job)) return false;
      }
    }
    std::byte* result = values_[expression.size() - 1];
    if (plan_.narrow_) {
      std::byte* const target = is_direct(output_) ? address_in(output_) : result;
      plan_.narrow_({{result}, {target}, {1, count}});
    }
    if (!is_direct(output_)) copy(in_buffer(result, output_.dtype), in_place(output_));
    return true;
  }

  bool is_direct(const BlockOperand& operand) const {
    return (operand.column_stride == 1 || part_.columns == 1) &&
           (operand.row_stride == part_.columns || part_.rows == 1);
  }

  std::byte* address_in(const BlockOperand& operand) const {
    return operand.data + (row_ * operand.row_stride + column_ * operand.column_stride) *
                              static_cast<Index>(size_of(operand.dtype));
  }

  BlockOperand in_place(const BlockOperand& operand) const {
    return {address_in(operand), operand.dtype, operand.row_stride, operand.column_stride};
  }

  BlockOperand in_buffer(std::byte* buffer, DType dtype) const {
    return {buffer, dtype, part_.columns, 1};
  }

  // What repeats from chunk to chunk is gathered once. No chunk is larger than the first.
  std::byte* gather(const BlockOperand& operand, std::byte* buffer) const {
    const bool is_constant = operand.row_stride == 0 && operand.column_stride == 0;
    if (!is_constant && is_direct(operand)) return address_in(operand);
    const bool is_there = (operand.row_stride == 0 && row_ > 0) || (is_constant && column_ > 0);
    if (!is_there) copy(in_place(operand), in_buffer(buffer, operand.dtype));
    return buffer;
  }

  void copy(const BlockOperand& source, const BlockOperand& target) const {
    const auto size = static_cast<Index>(size_of(source.dtype));
    plan_.copy_(
        {.source = source.data,
         .target = target.data,
         .size = size,
         .rows = {part_.rows, source.row_stride * size, target.row_stride * size},
         .columns = {part_.columns, source.column_stride * size, target.column_stride * size}});
  }

  const TypedInterpreter& plan_;
  std::span<const BlockOperand> inputs_;
  const BlockOperand& output_;
  Index buffer_bytes_ = 0;
  Index row_ = 0;  // The chunk's position and size.
  Index column_ = 0;
  Block part_;
  std::byte* values_[max_instructions];
  alignas(memory_alignment) std::byte buffers_[typed_buffer_bytes];
};

bool TypedInterpreter::run(std::span<const BlockOperand> inputs, BlockOperand output,
                           Block block) const {
  return Execution(*this, inputs, output).run(block);
}

}  // namespace falconet::cpu
