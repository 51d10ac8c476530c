// Strided elements in the host's memory, and the plain way to copy them.
#pragma once

#include <cstddef>
#include <functional>
#include <vector>

#include "core/element.h"
#include "core/geometry.h"
#include "core/limits.h"

namespace falconet {

/// Owns nothing. The elements may be unaligned, and whether they may be written is up to the role
/// that the view is given.
struct HostView {
  std::byte* data = nullptr;
  DType dtype = DType::f32;
  Shape shape{};
  Strides strides{};

  static HostView dense(const void* data, const TensorType& type) {
    return {static_cast<std::byte*>(const_cast<void*>(data)), type.dtype, type.shape,
            dense_strides(type.shape)};
  }

  TensorType type() const { return {dtype, shape}; }
  Index count() const { return element_count(shape); }
  std::byte* address(Index offset) const {
    return data + offset * static_cast<Index>(size_of(dtype));
  }

  /// The indices from `start` to `start + count` along `axis`.
  HostView part(Index axis, Index start, Index count) const {
    return {address(start * strides[axis]), dtype, with(shape, axis, count), strides};
  }

  /// The element at `offset`, counted in elements, cast to `T`.
  template <typename T>
  T load(Index offset) const {
    return load_element<T>(dtype, address(offset));
  }

  template <typename T>
  void store(Index offset, T value) const {
    store_element(dtype, address(offset), value);
  }

  /// All elements in row-major order, cast to `T`. Throws past the limit on memory.
  template <typename T>
  std::vector<T> to_vector() const {
    const Index size = count();
    check_memory_limit(size * Index{sizeof(T)});
    std::vector<T> values(static_cast<std::size_t>(size));
    Index position = 0;
    for (T& value : values) value = load<T>(offset_at(position++, shape, strides));
    return values;
  }

  /// The smallest range of bytes that holds every element.
  std::span<const std::byte> extent() const;
};

inline bool overlap(std::span<const std::byte> a, std::span<const std::byte> b) {
  const std::less<const std::byte*> before;
  return !a.empty() && !b.empty() && before(a.data(), b.data() + b.size()) &&
         before(b.data(), a.data() + a.size());
}

/// Copies between views of one type and shape that are the same, or do not overlap. Allocates
/// nothing.
void copy_elements(const HostView& source, const HostView& destination);

}  // namespace falconet
