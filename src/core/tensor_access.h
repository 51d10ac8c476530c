// The engine's access to the private parts of a Tensor.
#pragma once

#include "core/device_memory.h"
#include "core/fail.h"
#include "core/host_view.h"
#include "falconet/tensor.h"

namespace falconet {

/// Null unless the device is a GPU.
const DeviceAllocator* allocator_of(const Device& device);

struct TensorAccess {
  /// A range of addresses on the host, or of offsets in one DeviceMemory.
  struct Extent {
    const DeviceMemory* memory = nullptr;
    std::uintptr_t begin = 0;
    std::uintptr_t end = 0;

    bool overlaps(const Extent& other) const {
      return memory == other.memory && std::max(begin, other.begin) < std::min(end, other.end);
    }
    bool operator==(const Extent&) const = default;
  };

  /// Null if the tensor is on the host.
  static const DeviceMemoryPtr& memory(const Tensor& tensor);
  /// Of the first element within its storage, in bytes.
  static std::size_t offset(const Tensor& tensor) { return tensor.offset_; }

  static HostView view(const Tensor& tensor) {
    ensure(!tensor.on_device_, "a tensor on a GPU is reached by mapping it");
    return {tensor.storage_ + tensor.offset_, tensor.dtype_, tensor.shape_, tensor.strides_};
  }

  /// The smallest range of bytes that holds every element.
  static Extent extent(const Tensor& tensor);
  /// The bytes that a session might write through this tensor.
  static Extent writable_extent(const Tensor& tensor);

  /// Whether the ranges of bytes that hold the two tensors overlap.
  static bool overlap(const Tensor& a, const Tensor& b) { return extent(a).overlaps(extent(b)); }

  /// Whether each element of one lies exactly on the same element of the other.
  static bool coincide(const Tensor& a, const Tensor& b);

  /// Whether `tensor` has this type already, or is dense with room for it.
  static bool fits(const Tensor& tensor, const TensorType& type);

  /// Gives `tensor` this type, in its own memory when it fits and in new memory otherwise.
  static void resize(Tensor& tensor, const TensorType& type);

  /// Whether no other handle or mapping keeps this tensor's memory alive.
  static bool is_sole_owner(const Tensor& tensor) { return tensor.owner_.use_count() == 1; }
};

}  // namespace falconet
