#include "backends/gpu/storage.h"

#include <cstring>

#include "core/fail.h"

namespace falconet::gpu {

Operand Operand::permuted(const Axes& order) const {
  Operand result = *this;
  result.shape = falconet::permuted(shape, order);
  result.strides = falconet::permuted(strides, order);
  return result;
}

Operand Operand::split(const Shape& parts) const {
  Operand result = *this;
  result.shape = parts;
  result.strides = reshaped_strides(shape, strides, parts).value();
  return result;
}

Storage::Storage(const Program& program, const CompileContext& context, const Driver& driver,
                 std::vector<bool> is_half, bool stores_weights_as_half)
    : program_(program),
      context_(context),
      driver_(driver),
      is_half_(std::move(is_half)),
      stores_weights_as_half_(stores_weights_as_half) {}

Operand Storage::operand(ValueId value) const {
  const auto& [type, constant, view] = program_.values[value];
  if (constant) return constant_operand(constant);
  return {.memory = {.buffer = view.buffer, .bytes = bytes_of(view.buffer)},
          .dtype = type.dtype,
          .shape = type.shape,
          .strides = view.strides,
          .offset = view.offset,
          .is_stored_as_half = is_half_[view.buffer]};
}

Operand Storage::constant_operand(const ConstantPtr& constant) const {
  const ConstantPtr compact = without_repeats(constant);
  const auto& [dtype, shape] = compact->type;
  Operand operand = upload(compact, PackedAs::operand, "dense", {.dtype = dtype, .shape = shape},
                           [](const HostView& elements) { return elements; });
  operand.shape = constant->type.shape;
  operand.strides =
      view_of_output(Broadcast{}, shape, {.strides = operand.strides}, operand.shape)->strides;
  return operand;
}

Operand Storage::weights(ValueId value, const Shape& parts, const Axes& order) const {
  const ConstantPtr& constant = program_.constant(value);
  if (!constant) return operand(value).split(parts).permuted(order);

  const Shape shape = permuted(parts, order);
  const Operand layout{
      .shape = shape, .is_stored_as_half = stores_weights_as_half_, .is_padded = true};
  const std::string format =
      message("{} by {}, halved: {}", parts, order, layout.is_stored_as_half);
  return upload(constant, PackedAs::weights, format, layout, [&](const HostView& elements) {
    const Strides strides = reshaped_strides(elements.shape, elements.strides, parts).value();
    return HostView{elements.data, elements.dtype, shape, permuted(strides, order)};
  });
}

Operand Storage::table(const HostView& elements) const {
  return constant_operand(context_.constants.literal(elements));
}

Operand Storage::faults() const {
  return {.memory = {.buffer = program_.buffers.size(), .bytes = sizeof(Fault)},
          .dtype = DType::i32,
          .shape = {std::ssize(Fault{})},
          .strides = {1}};
}

std::size_t Storage::bytes_of(BufferId buffer) const {
  if (buffer == program_.buffers.size()) return faults().memory.bytes;
  return program_.buffers[buffer].bytes / (is_half_[buffer] ? 2 : 1);
}

// Completes `layout` with dense strides and memory on the device.
Operand Storage::upload(const ConstantPtr& constant, PackedAs role, const std::string& format,
                        Operand layout, FunctionRef<HostView(const HostView&)> arrange) const {
  Shape room = layout.shape;
  for (int axis = room.rank() - 2; layout.is_padded && axis < room.rank(); ++axis) {
    room[axis] = round_up(room[axis], 4);
  }
  layout.strides = dense_strides(room);
  const auto pack = [&](const HostView& elements) {
    const TensorType run{layout.dtype, {element_count(room)}};
    const Memory wide(run.bytes());
    std::memset(wide.data(), 0, run.bytes());
    copy_elements(arrange(elements), {wide.data(), layout.dtype, layout.shape, layout.strides});
    const std::size_t bytes = run.bytes() / (layout.is_stored_as_half ? 2 : 1);
    if (layout.is_stored_as_half) {
      const HostView floats = HostView::dense(wide.data(), run);
      const HostView halves = HostView::dense(wide.data(), {DType::f16, run.shape});
      for (Index i = 0; i < run.shape[0]; ++i) halves.store(i, floats.load<float>(i));
    }
    DeviceMemoryPtr memory = driver_.allocate(bytes);
    memory->write(0, {wide.data(), bytes});
    return memory;
  };
  const PackedPtr packed = context_.constants.packed_on_device(constant, role, "device " + format,
                                                               context_.evaluator, pack);
  layout.memory = {.constant = {packed, packed->on_device.get()}, .bytes = packed->bytes()};
  return layout;
}

std::vector<bool> find_half_buffers(const Program& program, const std::vector<bool>& on_host) {
  std::vector<bool> is_half(program.buffers.size());
  const auto mark = [&](ValueId value, bool halve) {
    if (program.constant(value)) return;
    const BufferId buffer = program.values[value].view.buffer;
    is_half[buffer] = halve && program.buffers[buffer].kind == Buffer::Kind::arena;
  };
  for (const Step& step : program.steps) {
    if (step.as<Conv>() || step.as<MatMul>() || step.as<Pool>()) mark(step.inputs[0], true);
    if (step.as<MatMul>() != nullptr) mark(step.inputs[1], true);
  }
  for (std::size_t number = 0; number < program.steps.size(); ++number) {
    if (!on_host[number]) continue;
    for (const ValueId input : program.steps[number].inputs) mark(input, false);
    for (const ValueId output : program.steps[number].outputs) mark(output, false);
  }
  return is_half;
}

}  // namespace falconet::gpu
