// The engine's way into a Tensor.
#pragma once

#include "core/host_view.h"
#include "falconet/tensor.h"

namespace falconet {

struct TensorAccess {
  static HostView view(const Tensor& tensor) {
    return {tensor.storage_ + tensor.offset_, tensor.dtype_, tensor.shape_, tensor.strides_};
  }

  /// The bytes that a session might write through this tensor.
  static std::span<const std::byte> reach(const Tensor& tensor) {
    const HostView elements = view(tensor);
    return tensor.capacity_ > 0 ? std::span(elements.data, tensor.capacity_) : elements.extent();
  }

  /// Whether the runs of bytes that hold the two tensors meet.
  static bool overlap(const Tensor& a, const Tensor& b);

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
