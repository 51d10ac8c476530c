#include "backends/gpu/kernels/epilogue.h"

#include "backends/gpu/kernels/expression.h"

namespace falconet::gpu {

Epilogue::Epilogue(Writer& writer, const Expression& expression, std::span<const Operand> operands,
                   const Operand& output, Lanes lanes)
    : writer_(&writer),
      evaluates_(!expression.empty()),
      lanes_(lanes),
      output_(writer, output, lanes, Access::Role::write) {
  std::vector<DType> types;
  for (const Operand& operand : operands) {
    operands_.emplace_back(writer, operand, lanes);
    types.push_back(operand.dtype);
  }
  for (const Instruction& instruction : expression) {
    if (instruction.op == Op::constant) constants_ += ", " + writer.number(instruction.constant);
  }
  if (evaluates_) writer.add_function(write_evaluate(expression, types, writer.traits()));
}

void Epilogue::write(const Coordinates& coordinates, std::string_view sums) const {
  std::vector<std::string> values;
  for (const Access& operand : operands_) {
    std::string value = operand.read(coordinates);
    if (values.empty() && !sums.empty()) value += message(" + {}", sums);
    values.push_back(writer_->let(operand.type(), value));
  }
  if (!evaluates_) return output_.write(coordinates, values[0]);

  const auto evaluate = [&](int lane) {
    std::string arguments;
    for (const std::string& value : values) {
      arguments += arguments.empty() ? "" : ", ";
      arguments += lanes_ == Lanes::one ? value : lane_of(value, lane);
    }
    return "evaluate(" + arguments + constants_ + ")";
  };
  output_.write(coordinates,
                lanes_ == Lanes::one ? evaluate(0) : vector_of(output_.type(), evaluate));
}

std::vector<Operand> epilogue_operands(const StepContext& context, int axis) {
  Operand bias = context.input(2);
  const Index stride = bias.strides[0];
  bias.shape = context.program.shape(context.step.outputs[0]);
  bias.strides = bias.shape;
  for (int other = 0; other < bias.shape.rank(); ++other) {
    bias.strides[other] = other == axis ? stride : 0;
  }
  std::vector<Operand> operands = {bias};
  for (std::size_t input = gemm_input_count; input < context.step.inputs.size(); ++input) {
    operands.push_back(context.input(input));
  }
  return operands;
}

}  // namespace falconet::gpu
