#include "runtime/slot.h"

#include "core/tensor_access.h"

namespace falconet {

ConstantData elements_of(const Datum& datum, Evaluator& evaluator) {
  if (datum.constant) return evaluate(*datum.constant, evaluator);
  return {TensorAccess::view(datum.tensor), nullptr};
}

Tensor copy_of(const HostView& elements) {
  Tensor tensor = Tensor::uninitialized(elements.dtype, elements.shape);
  copy_elements(elements, TensorAccess::view(tensor));
  return tensor;
}

bool is_dense_and_aligned(const Tensor& tensor) {
  const auto address = reinterpret_cast<std::uintptr_t>(TensorAccess::view(tensor).data);
  return tensor.is_dense() && address % size_of(tensor.dtype()) == 0;
}

}  // namespace falconet
