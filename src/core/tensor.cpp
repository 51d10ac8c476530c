#include "falconet/tensor.h"

#include <cstring>

#include "core/fail.h"
#include "core/memory.h"
#include "core/tensor_access.h"

namespace falconet {

const DeviceAllocator* allocator_of(const Device& device) {
  return device.allocator_;
}

Tensor Tensor::uninitialized(DType dtype, const Shape& shape, const Device& device) {
  if (const DeviceAllocator* allocator = allocator_of(device)) {
    Tensor tensor = uninitialized(dtype, {0});
    tensor.storage_bytes_ = tensor.capacity_ = TensorType{dtype, shape}.bytes();
    tensor.on_device_ = allocator->allocate(tensor.capacity_);
    tensor.storage_ = nullptr;
    tensor.shape_ = shape;
    tensor.strides_ = dense_strides(shape);
    tensor.device_ = device;
    return tensor;
  }
  const auto memory = std::make_shared<Memory>(TensorType{dtype, shape}.bytes());
  Tensor tensor = wrap(memory->as<void>(), dtype, shape, {}, memory);
  tensor.device_ = device;
  return tensor;
}

Tensor Tensor::zeros(DType dtype, const Shape& shape, const Device& device) {
  Tensor tensor = uninitialized(dtype, shape, device);
  std::memset(tensor.map<std::byte>(Contents::discard).data(), 0, tensor.capacity_);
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
  // Views take offsets into an empty tensor too, which must not start from null.
  static std::max_align_t nothing;
  if (data == nullptr) data = &nothing;
  Tensor tensor;
  tensor.owner_ = std::move(owner);
  tensor.shape_ = shape;
  tensor.strides_ = strides.empty() ? dense_strides(shape) : strides;
  const Range reach = byte_range({dtype, shape}, tensor.strides_);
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

Mapping<std::byte> Tensor::map_bytes(std::optional<DType> expected, bool to_write,
                                     Contents contents) const {
  if (!present_) fail(ErrorCode::invalid_argument, "cannot map a null tensor");
  if (expected && *expected != dtype_) {
    fail(ErrorCode::invalid_argument, "cannot map a tensor of {} as {}", dtype_, *expected);
  }
  if (to_write && !writable_) {
    fail(ErrorCode::invalid_argument, "the tensor is read-only; map it with a const element type");
  }
  if (on_device_) return map_from_device(to_write, contents);
  return {
      {storage_ + offset_, is_dense() ? TensorType{dtype_, shape_}.bytes() : 0}, strides_, owner_};
}

const DeviceMemoryPtr& TensorAccess::memory(const Tensor& tensor) {
  if (tensor.on_device_ && tensor.on_device_->is_stale) {
    fail(ErrorCode::device, "what was written to this tensor's mapping did not reach the device");
  }
  return tensor.on_device_;
}

TensorAccess::Extent TensorAccess::extent(const Tensor& tensor) {
  const Range bytes = byte_range({tensor.dtype_, tensor.shape_}, tensor.strides_);
  const std::uintptr_t first = reinterpret_cast<std::uintptr_t>(tensor.storage_) + tensor.offset_;
  const std::uintptr_t begin = first - static_cast<std::uintptr_t>(-bytes.begin);
  return {tensor.on_device_.get(), begin, begin + static_cast<std::uintptr_t>(bytes.size())};
}

TensorAccess::Extent TensorAccess::writable_extent(const Tensor& tensor) {
  Extent bytes = extent(tensor);
  if (tensor.capacity_ > 0) bytes.end = bytes.begin + tensor.capacity_;
  return bytes;
}

bool TensorAccess::coincide(const Tensor& a, const Tensor& b) {
  return extent(a) == extent(b) && size_of(a.dtype_) == size_of(b.dtype_) && a.shape_ == b.shape_ &&
         same_strides(a.shape_, a.strides_, b.strides_);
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
