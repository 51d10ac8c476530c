#include "runtime/slot.h"

#include "core/tensor_access.h"
#include "falconet/operations.h"

namespace falconet {

ConstantData elements_of(const Datum& datum, Evaluator& evaluator) {
  if (datum.constant) return evaluate(*datum.constant, evaluator);
  return {TensorAccess::view(datum.tensor), nullptr};
}

Datum materialized(const Datum& datum, Evaluator& evaluator) {
  if (!datum.constant) return datum;
  return {copy_of(elements_of(datum, evaluator).view), nullptr, datum.unrounded};
}

Tensor copy_of(const HostView& elements) {
  Tensor tensor = Tensor::uninitialized(elements.dtype, elements.shape);
  copy_elements(elements, TensorAccess::view(tensor));
  return tensor;
}

Tensor on_host(const Tensor& tensor) {
  if (!TensorAccess::memory(tensor)) return tensor;
  return copy(tensor, Tensor::uninitialized(tensor.dtype(), tensor.shape()));
}

bool is_dense_and_aligned(const HostView& view) {
  const auto address = reinterpret_cast<std::uintptr_t>(view.data);
  return is_dense(view.shape, view.strides) && address % size_of(view.dtype) == 0;
}

bool is_dense_and_aligned(const Tensor& tensor) {
  if (TensorAccess::memory(tensor)) return tensor.is_dense() && TensorAccess::offset(tensor) == 0;
  return is_dense_and_aligned(TensorAccess::view(tensor));
}

}  // namespace falconet
