// Typed, strided, shared arrays: what goes into a session and comes out of it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>

#include "falconet/device.h"
#include "falconet/dtype.h"
#include "falconet/export.h"
#include "falconet/shape.h"

namespace falconet {

class DeviceMemory;

/// How integers stand for real numbers: real = (stored - zero_point) * scale.
struct Quantization {
  float scale = 1;
  std::int32_t zero_point = 0;

  bool operator==(const Quantization&) const = default;
};

/// What a mapping that may write finds in the elements.
enum class Contents : std::uint8_t {
  keep,
  discard,  ///< Anything. The caller writes every element, so a device need not send them first.
};

/// A tensor's elements, reachable by the host for as long as this object lives.
template <typename T>
class Mapping {
 public:
  /// The element whose indices are all zero. `strides` leads to the others.
  T* data() const { return elements_.data(); }
  const Strides& strides() const { return strides_; }

  // The rest treat the elements as one row-major run. A tensor that is not dense has no such run,
  // and its mapping has size zero.
  std::size_t size() const { return elements_.size(); }
  T* begin() const { return data(); }
  T* end() const { return data() + size(); }
  T& operator[](std::size_t index) const { return elements_[index]; }

 private:
  friend class Tensor;
  Mapping(std::span<T> elements, const Strides& strides, std::shared_ptr<const void> owner)
      : elements_(elements), strides_(strides), owner_(std::move(owner)) {}

  std::span<T> elements_;
  Strides strides_;
  std::shared_ptr<const void> owner_;
};

/// A shared handle: copies refer to the same elements. A default-constructed tensor is null.
class FALCONET_API Tensor {
 public:
  Tensor() = default;

  static Tensor zeros(DType dtype, const Shape& shape, const Device& device = {});
  static Tensor uninitialized(DType dtype, const Shape& shape, const Device& device = {});

  /// Refers to the caller's memory without copying it, and keeps `owner` alive meanwhile. Empty
  /// strides mean dense. Memory given as const is never written.
  static Tensor wrap(void* data, DType dtype, const Shape& shape, const Strides& strides = {},
                     std::shared_ptr<const void> owner = {});
  static Tensor wrap(const void* data, DType dtype, const Shape& shape, const Strides& strides = {},
                     std::shared_ptr<const void> owner = {});
  template <typename T>
  static Tensor wrap(T* data, const Shape& shape) {
    return wrap(data, dtype_of<T>(), shape);
  }

  explicit operator bool() const { return present_; }
  DType dtype() const { return dtype_; }
  const Shape& shape() const { return shape_; }
  const Strides& strides() const { return strides_; }
  const Device& device() const { return device_; }
  std::int64_t element_count() const { return falconet::element_count(shape_); }
  /// Whether the elements lie in row-major order without gaps.
  bool is_dense() const;
  bool is_writable() const { return writable_; }

  const std::optional<Quantization>& quantization() const { return quantization_; }
  void set_quantization(std::optional<Quantization> value) { quantization_ = value; }

  // Views share the tensor's elements, on any device, and cost nothing. A negative axis counts
  // from the last. Whatever would reach outside the tensor is an error.

  /// Indices `begin`, `begin + step` and so on along one axis, up to but without `end`. The step
  /// may be negative: `slice(axis, size - 1, -1, -1)` is a mirror image.
  Tensor slice(int axis, std::int64_t begin, std::int64_t end, std::int64_t step = 1) const;
  /// One index of an axis, without that axis.
  Tensor select(int axis, std::int64_t index) const;
  /// A region of interest in the leading axes. The other axes stay whole.
  Tensor region(const AxisList& start, const Shape& size) const;
  /// Axis `i` of the result is axis `order[i]`.
  Tensor permute(const AxisList& order) const;
  /// The same elements in row-major order. One extent may be -1, for whatever is left. It is an
  /// error if that would take a copy.
  Tensor reshape(const Shape& shape) const;
  /// Repeats the elements as NumPy does. If any are repeated, the result is read-only.
  Tensor broadcast(const Shape& shape) const;
  /// Any elements of the memory behind this tensor, starting `offset` elements from its first.
  Tensor view(std::int64_t offset, const Shape& shape, const Strides& strides) const;
  /// The same bits as another type of the same size.
  Tensor reinterpret(DType dtype) const;

  /// Reaches the elements. `T` is the tensor's element type or std::byte, const to only read. To
  /// reach a region, map a view of it. A GPU may see what was written only once the mapping has
  /// gone, and must not use the tensor before then.
  template <typename T>
  Mapping<T> map(Contents contents = Contents::keep) const {
    std::optional<DType> expected;
    if constexpr (!std::is_same_v<const T, const std::byte>) expected = dtype_of<T>();
    Mapping<std::byte> bytes = map_bytes(expected, !std::is_const_v<T>, contents);
    return {{reinterpret_cast<T*>(bytes.data()), bytes.size() / sizeof(T)},
            bytes.strides_,
            std::move(bytes.owner_)};
  }

 private:
  friend struct TensorAccess;

  Mapping<std::byte> map_bytes(std::optional<DType> expected, bool to_write,
                               Contents contents) const;
  Mapping<std::byte> map_from_device(bool to_write, Contents contents) const;

  std::shared_ptr<DeviceMemory> on_device_;  // If set, the storage is this, and `storage_` is null.
  std::byte* storage_ = nullptr;             // The memory that this tensor shares with its views.
  std::size_t storage_bytes_ = 0;
  std::size_t offset_ = 0;    // Of the first element within the storage, in bytes.
  std::size_t capacity_ = 0;  // Bytes from there that a session may fill with a new shape.
  std::shared_ptr<const void> owner_;
  Device device_;
  Shape shape_;
  Strides strides_;
  std::optional<Quantization> quantization_;
  DType dtype_ = DType::f32;
  bool present_ = false;
  bool writable_ = false;
};

/// An ONNX sequence.
using Sequence = std::vector<Tensor>;

}  // namespace falconet
