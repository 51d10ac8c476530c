// Maps and copies: a thread for each element, or for each slice of four.
#include <algorithm>

#include "backends/gpu/kernels/epilogue.h"
#include "backends/gpu/kernels/faults.h"
#include "backends/gpu/kernels/primitives.h"

namespace falconet::gpu {
namespace {

// Whether the output's innermost axis has a length that no input size can change: it holds an
// image's channels, or a constant lies along it.
bool inner_axis_is_fixed(const Operand& output, std::span<const Operand> inputs) {
  if (output.shape.empty()) return false;
  const Index axis = memory_order(output.shape, output.strides).back();
  return (output.shape.rank() == 4 && axis == 1) ||
         std::any_of(inputs.begin(), inputs.end(), [&](const Operand& input) {
           return input.memory.constant && input.strides[axis] != 0;
         });
}

Launch write_elementwise(const Expression& expression, std::vector<Operand> inputs, Operand output,
                         const StepContext& context) {
  const std::optional divisor = divisor_to_check(expression);
  const bool may_vectorize =
      context.has_static_shapes ||
      (inner_axis_is_fixed(output, inputs) &&
       output.shape[memory_order(output.shape, output.strides).back()] % 4 == 0);
  std::vector<Strides> strides = {output.strides};
  for (const Operand& input : inputs) strides.push_back(input.strides);
  Shape shape = merge_axes(output.shape, strides);
  for (std::size_t number = 0; number < strides.size(); ++number) {
    Operand& operand = number == 0 ? output : inputs[number - 1];
    operand.shape = shape;
    operand.strides = strides[number];
  }

  const bool by_slices = may_vectorize && !divisor && is_vectorized(output, Lanes::four);
  if (by_slices) shape[shape.rank() - 1] /= 4;
  Writer writer(context.traits, usual_group_threads(context.traits));
  for (const Operand& input : inputs) {
    if (input.memory == output.memory && input.offset == output.offset) writer.allow_aliasing();
  }
  const Epilogue epilogue(writer, expression, inputs, output, by_slices ? Lanes::four : Lanes::one);
  const Coordinates coordinates = writer.thread_per_element(shape);
  if (divisor) {
    const Access divisors(writer, inputs[*divisor]);
    const std::string is_zero =
        message("{} == CAST({}, 0)", divisors.read(coordinates), divisors.type());
    report_fault_if(writer, is_zero, "0", "0", context);
  }
  epilogue.write(coordinates);
  return writer.finish(by_slices ? "slices" : "elements");
}

}  // namespace

Launch write_kernel(const Map& map, const StepContext& context) {
  std::vector<Operand> inputs;
  inputs.reserve(context.step.inputs.size());
  for (std::size_t input = 0; input < context.step.inputs.size(); ++input) {
    inputs.push_back(context.input(input));
  }
  return write_elementwise(map.expression, std::move(inputs), context.output(), context);
}

Launch write_copy(const Operand& source, const Operand& destination, const StepContext& context) {
  return write_elementwise({}, {as_bits(source)}, as_bits(destination), context);
}

}  // namespace falconet::gpu
