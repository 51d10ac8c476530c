#include "backends/host/routine.h"

namespace falconet {

HostOperand::HostOperand(const Program& program, ValueId value, const CompileContext& context,
                         Layout layout, Repeats repeats)
    : shape(program.shape(value)) {
  dtype = program.dtype(value);
  if (!program.constant(value)) {
    const View& view = program.values[value].view;
    strides = view.strides;
    buffer_ = view.buffer;
    byte_offset_ = view.offset * static_cast<Index>(size_of(dtype));
    return;
  }
  ConstantPtr source = without_repeats(program.constant(value));
  const auto repeating_strides = [&] {
    const Shape& stored = source->type.shape;
    const View compact{.strides = strides_for(layout, stored)};
    return view_of_output(Broadcast{}, stored, compact, shape).value().strides;
  };
  if (repeats == Repeats::as_layout_allows && !satisfies(layout, shape, repeating_strides()))
    source = program.constant(value);
  strides = repeating_strides();
  const Strides stored_strides = strides_for(layout, source->type.shape);
  const PackedPtr copy = context.constants.packed(
      source, PackedAs::operand, layout == Layout::channels_last ? "channels last" : "row-major",
      context.evaluator, [&](const HostView& elements) {
        Memory memory(source->type.bytes());
        copy_elements(elements, {memory.data(), dtype, elements.shape, stored_strides});
        return memory;
      });
  constant_ = {copy, copy->memory.data()};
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
  operand.constant_ = {constant, elements.data};
  return operand;
}

}  // namespace falconet
