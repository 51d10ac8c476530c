#include "backends/cpu/interpreter.h"

#include <algorithm>

#include "backends/reference/scalar_math.h"
#include "core/element.h"
#include "core/memory.h"

namespace falconet::cpu {
namespace {

// Long enough to hide the call of each loop, short enough for all intermediates to stay in cache.
constexpr Index strip_size = 384;

bool fits_a_float(DType dtype) {
  return dtype == DType::f32 || is_half(dtype) || dtype == DType::boolean;
}

// Whether kernels can use the operand where it lies.
bool is_direct(const BlockOperand& operand, Index columns) {
  return operand.dtype == DType::f32 && (operand.column_stride == 1 || columns == 1);
}

// Calls `body(element, value)` for the matching places of an operand and a float matrix.
template <typename Float, typename Body>
void for_each_pair(const BlockOperand& operand, Index offset, Matrix<Float> floats, Block block,
                   Body body) {
  visit_element(operand.dtype, [&]<typename T>(T /*tag*/) {
    // A bool from outside may hold any byte.
    using Stored = std::conditional_t<std::is_same_v<T, bool>, std::uint8_t, T>;
    for (Index row = 0; row < block.rows; ++row) {
      Stored* elements =
          reinterpret_cast<Stored*>(operand.data) + offset + row * operand.row_stride;
      Float* values = floats.data + row * floats.stride;
      for (Index i = 0; i < block.columns; ++i)
        body(T{}, elements[i * operand.column_stride], values[i]);
    }
  });
}

void load(const BlockOperand& operand, Index offset, Matrix<float> target, Block block) {
  for_each_pair(operand, offset, target, block, []<typename T>(T, auto element, float& value) {
    value = cast_element<float>(cast_element<T>(element));
  });
}

void store(Matrix<const float> source, const BlockOperand& operand, Index offset, Block block) {
  for_each_pair(operand, offset, source, block, []<typename T>(T, auto& element, float value) {
    element = cast_element<T>(value);
  });
}

// Rare operations, and rounding to a 16-bit type.
void run_scalar(const Instruction& instruction, const StripJob& job) {
  for (Index row = 0; row < job.block.rows; ++row) {
    for (Index column = 0; column < job.block.columns; ++column) {
      std::array<double, 3> values{};
      for (std::size_t i = 0; i < argument_count(instruction.op); ++i) {
        const StripArgument& argument = job.arguments.at(i);
        values.at(i) = argument.data[argument.repeats ? 0 : row * argument.stride + column];
      }
      float& result = job.output.data[row * job.output.stride + column];
      if (instruction.op != Op::cast) {
        result =
            static_cast<float>(reference::apply(instruction.op, values[0], values[1], values[2]));
      } else {
        result = instruction.dtype == DType::f16 ? to_float(to_float16(values[0]))
                                                 : to_float(to_bfloat16(values[0]));
      }
    }
  }
}

// Everything is a float already.
bool is_cast_to_float(const Instruction& instruction) {
  return instruction.op == Op::cast && instruction.dtype == DType::f32;
}

}  // namespace

struct Interpreter::Strip {
  Index row;
  Index column;
  Block block;

  Index offset_in(const BlockOperand& operand) const {
    return row * operand.row_stride + column * operand.column_stride;
  }

  Matrix<float> within(const BlockOperand& operand) const {
    return {reinterpret_cast<float*>(operand.data) + offset_in(operand), operand.row_stride};
  }
};

bool Interpreter::accepts(const Expression& expression) {
  return std::all_of(expression.begin(), expression.end(), [&](const Instruction& instruction) {
    if (instruction.op == Op::operand || is_cast_to_float(instruction)) return true;
    const auto* first = instruction.arguments.begin();
    return fits_a_float(instruction.dtype) &&
           std::all_of(first, first + argument_count(instruction.op), [&](std::size_t argument) {
             return fits_a_float(expression[argument].dtype);
           });
  });
}

Interpreter::Interpreter(const VectorKernels& kernels, Expression expression)
    : expression_(std::move(expression)) {
  kernels_.reserve(expression_.size());
  constants_.reserve(expression_.size() * max_lanes);
  for (const Instruction& instruction : expression_) {
    const bool computes = argument_count(instruction.op) > 0 && !is_cast_to_float(instruction);
    const bool rounds = instruction.op == Op::cast && is_half(instruction.dtype);
    kernels_.push_back(computes && !rounds ? kernels.strip(instruction.op) : nullptr);
    constants_.insert(constants_.end(), max_lanes, static_cast<float>(instruction.constant));
    operations_ += computes ? 1 : 0;
  }
}

double Interpreter::cycles_per_element() const {
  constexpr double vector_cycles = 0.4;
  constexpr double scalar_cycles = 40;
  const auto vector_operations = static_cast<double>(
      std::count_if(kernels_.begin(), kernels_.end(), [](StripKernel kernel) { return kernel; }));
  return (vector_operations + 1) * vector_cycles +
         (operations_ - vector_operations) * scalar_cycles;
}

void Interpreter::run(std::span<const BlockOperand> inputs, BlockOperand output,
                      Block block) const {
  const auto holds_for_all = [&](auto test) {
    return test(output) && std::all_of(inputs.begin(), inputs.end(), test);
  };
  if (holds_for_all(
          [&](const BlockOperand& x) { return x.row_stride == block.columns * x.column_stride; })) {
    block = {1, block.rows * block.columns};
  }
  if (operations_ == 1 && !is_cast_to_float(expression_.back()) &&
      holds_for_all([&](const BlockOperand& x) { return is_direct(x, block.columns); })) {
    return run_strip(inputs, output, {0, 0, block});  // It needs no intermediates.
  }
  const Index columns = std::min(block.columns, strip_size);
  const Index rows = strip_size / round_up(columns, max_lanes);
  for (Index row = 0; row < block.rows; row += rows) {
    for (Index column = 0; column < block.columns; column += columns) {
      const Block part{std::min(rows, block.rows - row), std::min(columns, block.columns - column)};
      run_strip(inputs, output, {row, column, part});
    }
  }
}

void Interpreter::run_strip(std::span<const BlockOperand> inputs, const BlockOperand& output,
                            const Strip& strip) const {
  alignas(memory_alignment) float intermediates[max_instructions][strip_size];
  StripArgument values[max_instructions];
  const Block block = strip.block;
  const Index padded_columns = round_up(block.columns, max_lanes);
  const std::size_t last = expression_.size() - 1;

  for (std::size_t number = 0; number <= last; ++number) {
    const Instruction& instruction = expression_[number];
    Matrix<float> result{intermediates[number], padded_columns};
    if (instruction.op == Op::constant) {
      values[number] = {&constants_[number * max_lanes], 0, true};
      continue;
    }
    if (is_cast_to_float(instruction)) {
      values[number] = values[instruction.arguments[0]];
      continue;
    }
    if (instruction.op == Op::operand) {
      const BlockOperand& input = inputs[instruction.arguments[0]];
      if (is_direct(input, block.columns)) {
        result = strip.within(input);
      } else {
        load(input, strip.offset_in(input), result, block);
      }
    } else {
      const bool writes_output = number == last && is_direct(output, block.columns);
      StripJob job{{}, writes_output ? strip.within(output) : result, block};
      for (std::size_t i = 0; i < argument_count(instruction.op); ++i) {
        job.arguments[i] = values[instruction.arguments[i]];
      }
      kernels_[number] != nullptr ? kernels_[number](job) : run_scalar(instruction, job);
      if (writes_output) return;
    }
    values[number] = {result.data, result.stride, false};
  }
  store({values[last].data, values[last].stride}, output, strip.offset_in(output), block);
}

}  // namespace falconet::cpu
