#include "backends/host/routine.h"

#include "core/fail.h"

namespace falconet {
namespace {

// A constant without its repetitions.
ConstantPtr unbroadcast(ConstantPtr constant) {
  while (constant->recipe() && std::holds_alternative<Broadcast>(constant->recipe()->primitive)) {
    constant = constant->recipe()->operands.front();
  }
  return constant;
}

Axes order_for(Layout layout, int rank) {
  Axes order = all_axes(rank);
  if (layout == Layout::channels_last) {
    order.erase(1);
    order.push_back(1);
  }
  return order;
}

}  // namespace

HostOperand::HostOperand(const Program& program, ValueId value, const CompileContext& context,
                         Layout layout)
    : dtype(program.dtype(value)), shape(program.shape(value)) {
  if (!program.constant(value)) {
    const View& view = program.values[value].view;
    strides = view.strides;
    buffer_ = view.buffer;
    byte_offset_ = view.offset * static_cast<Index>(size_of(dtype));
    return;
  }
  const Axes order = order_for(layout, shape.rank());
  ConstantPtr source = unbroadcast(program.constant(value));
  const bool stays_contiguous =
      shape.empty() || source->type.shape[order.back()] == shape[order.back()];
  if (layout == Layout::dense || (layout != Layout::any && !stays_contiguous)) {
    source = program.constant(value);
  }
  strides = strides_in_order(source->type.shape, order);
  const PackedPtr copy = context.constants.packed(
      source, message("strides {}", strides), context.evaluator, [&](const HostView& elements) {
        Memory memory(source->type.bytes());
        copy_elements(elements, {memory.data(), dtype, elements.shape, strides});
        return memory;
      });
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (source->type.shape[axis] != shape[axis]) strides[axis] = 0;
  }
  constant_ = copy->memory.data();
  owner_ = copy;
}

HostOperand HostOperand::in_place(const Program& program, ValueId value,
                                  const CompileContext& context) {
  const ConstantPtr& constant = program.constant(value);
  if (!constant || constant->recipe() != nullptr || constant->type.count() == 0) {
    return {program, value, context};
  }
  const HostView elements = evaluate(*constant, context.evaluator).view;
  HostOperand operand;
  operand.dtype = elements.dtype;
  operand.shape = elements.shape;
  operand.strides = elements.strides;
  operand.constant_ = elements.data;
  operand.owner_ = constant;
  return operand;
}

}  // namespace falconet
