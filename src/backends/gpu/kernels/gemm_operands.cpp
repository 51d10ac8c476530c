#include "backends/gpu/kernels/gemm_operands.h"

#include <algorithm>

#include "backends/gpu/kernels/epilogue.h"

namespace falconet::gpu {
namespace {

// Whether these are a quantized layer's stored integers, not yet scaled.
bool holds_integers(const Constant& constant) {
  const Recipe* recipe = constant.recipe();
  if (!is_float(constant.type.dtype) || recipe == nullptr) return !is_float(constant.type.dtype);
  const auto* map = std::get_if<Map>(&recipe->primitive);
  const bool keeps_them_integers = map == nullptr || map->expression.back().op == Op::cast ||
                                   map->expression.back().op == Op::subtract;
  return keeps_them_integers && holds_integers(*recipe->operands.front());
}

}  // namespace

GemmOperands::GemmOperands(const StepContext& context) {
  if (const auto* conv = context.step.as<Conv>()) {
    take_convolution(*conv, context);
  } else {
    take_matrices(context);
  }
  if (windowed == nullptr) merge_rows();

  // Trained weights are small. Products of two bytes, or of two activations, overflow a half.
  const ConstantPtr& trained = context.program.constant(context.step.inputs[1]);
  multiplies_in_half = context.traits.half_arithmetic && input.is_stored_as_half &&
                       is_vectorized(input, lanes) && trained && !holds_integers(*trained);
}

void GemmOperands::take_convolution(const Conv& conv, const StepContext& context) {
  const Index groups = conv.groups;
  const auto by_group = [&](const Operand& image) {
    const Shape& shape = image.shape;
    return image.split({shape[0], groups, shape[1] / groups, shape[2], shape[3]})
        .permuted({1, 0, 3, 4, 2});
  };
  batch_axes = 1;
  input = by_group(context.input(0));
  output = by_group(context.output());
  for (const Operand& operand : epilogue_operands(context, 1))
    epilogue.push_back(by_group(operand));

  const ValueId filter = context.step.inputs[1];
  const Shape& shape = context.program.shape(filter);
  const bool same_pixels = input.shape[2] == output.shape[2] && input.shape[3] == output.shape[3];
  if (conv.window == Window{} && same_pixels) {
    weights = context.storage.weights(filter, {groups, shape[0] / groups, shape[1]}, {0, 2, 1});
    return;
  }
  windowed = &conv;
  weights = context.storage.weights(
      filter, {groups, shape[0] / groups, shape[1], shape[2], shape[3]}, {0, 3, 4, 2, 1});
}

void GemmOperands::take_matrices(const StepContext& context) {
  const ValueId right = context.step.inputs[1];
  const Shape& shape = context.program.shape(right);
  batch_axes = shape.rank() - 2;
  if (!context.has_static_shapes && !context.program.constant(right))
    lanes = Lanes::four_of_any_extent;
  input = context.input(0);
  weights = context.storage.weights(right, shape, all_axes(shape.rank()));
  output = context.output();
  epilogue = epilogue_operands(context, output.shape.rank() - 1);
}

// One axis of rows spares each thread its divisions.
void GemmOperands::merge_rows() {
  std::vector<Operand*> operands = {&input, &output};
  for (Operand& operand : epilogue) operands.push_back(&operand);
  const Index count = element_count(rows());
  const auto merged = [&](const Operand* operand) {
    Shape shape = sublist(operand->shape, 0, batch_axes);
    shape.push_back(count);
    shape.push_back(operand->shape.back());
    return shape;
  };
  const auto can_merge = [&](const Operand* operand) {
    return reshaped_strides(operand->shape, operand->strides, merged(operand)).has_value();
  };
  if (!std::all_of(operands.begin(), operands.end(), can_merge)) return;
  for (Operand* operand : operands) *operand = operand->split(merged(operand));
}

GemmSize GemmOperands::size() const {
  return {.batch = element_count(batch()),
          .rows = element_count(rows()),
          .columns = divide_up(output.shape.back(), 4),
          .taps = windowed != nullptr ? windowed->window[0].taps * windowed->window[1].taps : 1,
          .depth = divide_up(input.shape.back(), 4)};
}

}  // namespace falconet::gpu
