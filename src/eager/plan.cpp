#include "eager/plan.h"

#include <array>

#include "core/tensor_access.h"
#include "eager/dispatch.h"

namespace falconet::eager {
namespace {

struct OperandBuffer {
  View view;
  std::size_t buffer_bytes = 0;
};

// On the host, a buffer is the bytes that its operand spans. On a GPU it is a whole allocation, and
// the operands in one allocation share the first one's buffer.
OperandBuffer place(const Operands& operands, std::size_t number) {
  const Tensor& tensor = operands[number];
  const auto size = static_cast<Index>(size_of(tensor.dtype()));
  const DeviceMemoryPtr& memory = TensorAccess::memory(tensor);
  if (!memory) {
    const Range bytes = byte_range({tensor.dtype(), tensor.shape()}, tensor.strides());
    return {{number, -bytes.begin / size, tensor.strides()},
            static_cast<std::size_t>(bytes.size())};
  }
  BufferId first = 0;
  while (TensorAccess::memory(operands[first]) != memory) ++first;
  const Index offset = static_cast<Index>(TensorAccess::offset(tensor)) / size;
  return {{first, offset, tensor.strides()}, memory->size()};
}

}  // namespace

Plan::Plan(std::shared_ptr<const Backend> backend, Primitive primitive, const Operands& operands)
    : target_(std::move(backend)) {
  program_.sizes_are_fixed = true;
  for (std::size_t number = 0; number < operands.size(); ++number) {
    const Tensor& tensor = operands[number];
    const auto [view, bytes] = place(operands, number);
    const bool is_output = number + 1 == operands.size();
    program_.buffers.push_back({is_output ? Buffer::Kind::output : Buffer::Kind::input, bytes});
    (is_output ? program_.outputs : program_.inputs)
        .push_back(program_.add_value({.type = {tensor.dtype(), tensor.shape()}, .view = view}));
  }
  program_.steps.push_back(
      {std::move(primitive), ValueIds(program_.inputs), ValueIds(program_.outputs), {}});
  Compiler evaluator(target_, call_);
  executable_ = target_.backend->compile(program_, {*target_.constants, evaluator, deadline_});
  fallbacks_ = executable_->fallbacks();
}

bool Plan::takes(const Backend& backend, const Operands& operands) const {
  if (target_.backend.get() != &backend || program_.values.size() != operands.size()) return false;
  for (std::size_t number = 0; number < operands.size(); ++number) {
    const ProgramValue& value = program_.values[number];
    const Tensor& tensor = operands[number];
    if (value.type.dtype != tensor.dtype() || value.type.shape != tensor.shape() ||
        value.view.strides != tensor.strides()) {
      return false;
    }
    if (backend.allocator() == nullptr) continue;
    const auto [view, bytes] = place(operands, number);
    if (view.buffer != value.view.buffer || view.offset != value.view.offset ||
        bytes != program_.buffers[number].bytes) {
      return false;
    }
  }
  return true;
}

void Plan::run(const Operands& operands) {
  std::array<std::byte*, max_inputs + 1> addresses{};
  std::array<DeviceMemoryPtr, max_inputs + 1> on_device{};
  for (std::size_t number = 0; number < operands.size(); ++number) {
    const Tensor& tensor = operands[number];
    on_device.at(number) = TensorAccess::memory(tensor);
    if (on_device.at(number)) continue;
    addresses.at(number) = TensorAccess::view(tensor).address(-program_.values[number].view.offset);
  }
  workspace_.run(program_, *executable_, std::span(addresses).first(operands.size()), call_,
                 std::span(on_device).first(operands.size()));
}

}  // namespace falconet::eager
