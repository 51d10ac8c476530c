#include "falconet/tensor.h"

#include <cstring>

#include "core/fail.h"
#include "core/memory.h"
#include "core/tensor_access.h"

namespace falconet {

Tensor Tensor::uninitialized(DType dtype, const Shape& shape, const Device& device) {
  const auto memory = std::make_shared<Memory>(TensorType{dtype, shape}.bytes());
  Tensor tensor = wrap(memory->as<void>(), dtype, shape, {}, memory);
  tensor.device_ = device;
  return tensor;
}

Tensor Tensor::zeros(DType dtype, const Shape& shape, const Device& device) {
  Tensor tensor = uninitialized(dtype, shape, device);
  std::memset(tensor.storage_, 0, tensor.capacity_);
  return tensor;
}

Tensor Tensor::wrap(void* data, DType dtype, const Shape& shape, const Strides& strides,
                    std::shared_ptr<const void> owner) {
  const std::size_t bytes = TensorType{dtype, shape}.bytes();
  if (data == nullptr && bytes > 0) {
    fail(ErrorCode::invalid_argument, "a tensor of shape {} cannot wrap a null pointer", shape);
  }
  if (!strides.empty() && strides.rank() != shape.rank()) {
    fail(ErrorCode::invalid_argument, "the strides {} do not match the shape {}", strides, shape);
  }
  Tensor tensor;
  tensor.owner_ = std::move(owner);
  tensor.shape_ = shape;
  tensor.strides_ = strides.empty() ? dense_strides(shape) : strides;
  const Range reach = byte_reach({dtype, shape}, tensor.strides_);
  tensor.storage_ = static_cast<std::byte*>(data) + reach.begin;
  tensor.storage_bytes_ = static_cast<std::size_t>(reach.size());
  tensor.offset_ = static_cast<std::size_t>(-reach.begin);
  tensor.dtype_ = dtype;
  tensor.present_ = true;
  tensor.writable_ = true;
  tensor.capacity_ = tensor.is_dense() ? bytes : 0;
  return tensor;
}

Tensor Tensor::wrap(const void* data, DType dtype, const Shape& shape, const Strides& strides,
                    std::shared_ptr<const void> owner) {
  Tensor tensor = wrap(const_cast<void*>(data), dtype, shape, strides, std::move(owner));
  tensor.writable_ = false;
  return tensor;
}

bool Tensor::is_dense() const {
  return falconet::is_dense(shape_, strides_);
}

std::span<std::byte> Tensor::checked_bytes(std::optional<DType> expected, bool for_writing) const {
  if (!present_) fail(ErrorCode::invalid_argument, "cannot map a null tensor");
  if (expected && *expected != dtype_) {
    fail(ErrorCode::invalid_argument, "cannot map a tensor of {} as {}", dtype_, *expected);
  }
  if (for_writing && !writable_) {
    fail(ErrorCode::invalid_argument, "the tensor is read-only; map it with a const element type");
  }
  return {storage_ + offset_, is_dense() ? TensorType{dtype_, shape_}.bytes() : 0};
}

bool TensorAccess::overlap(const Tensor& a, const Tensor& b) {
  return falconet::overlap(view(a).extent(), view(b).extent());
}

bool TensorAccess::coincide(const Tensor& a, const Tensor& b) {
  return view(a).data == view(b).data && size_of(a.dtype_) == size_of(b.dtype_) &&
         a.shape_ == b.shape_ && same_strides(a.shape_, a.strides_, b.strides_);
}

bool TensorAccess::fits(const Tensor& tensor, const TensorType& type) {
  if (!tensor.writable_) return false;
  if (tensor.dtype_ == type.dtype && tensor.shape_ == type.shape) return true;
  return tensor.capacity_ > 0 && tensor.capacity_ >= type.bytes();
}

void TensorAccess::resize(Tensor& tensor, const TensorType& type) {
  if (!fits(tensor, type)) {
    tensor = Tensor::uninitialized(type.dtype, type.shape, tensor.device_);
  } else if (tensor.dtype_ != type.dtype || tensor.shape_ != type.shape) {
    tensor.dtype_ = type.dtype;
    tensor.shape_ = type.shape;
    tensor.strides_ = dense_strides(type.shape);
  }
  tensor.quantization_.reset();
}

}  // namespace falconet
