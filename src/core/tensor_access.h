// The engine's way into a Tensor.
#pragma once

#include "core/host_view.h"
#include "falconet/tensor.h"

namespace falconet {

struct TensorAccess {
  static HostView view(const Tensor& tensor) {
    return {tensor.data_, tensor.dtype_, tensor.shape_, tensor.strides_};
  }

  /// The bytes that a session might write through this tensor.
  static std::span<const std::byte> reach(const Tensor& tensor) {
    return tensor.capacity_ > 0 ? std::span(tensor.data_, tensor.capacity_) : view(tensor).extent();
  }

  /// Whether `tensor` has this type already, or is dense with room for it.
  static bool fits(const Tensor& tensor, const TensorType& type);

  /// Gives `tensor` this type, in its own memory when it fits and in new memory otherwise.
  static void resize(Tensor& tensor, const TensorType& type);

  /// Whether no other handle or mapping keeps this tensor's memory alive.
  static bool is_sole_owner(const Tensor& tensor) { return tensor.owner_.use_count() == 1; }
};

}  // namespace falconet
