// Views of a Tensor. Each is the same storage under another offset, shape and strides.
#include <algorithm>

#include "core/fail.h"
#include "core/geometry.h"
#include "falconet/tensor.h"

namespace falconet {
namespace {

Index axis_within(Index axis, const Shape& shape) {
  if (axis < -shape.rank() || axis >= shape.rank()) {
    fail(ErrorCode::invalid_argument, "a tensor of shape {} has no axis {}", shape, axis);
  }
  return axis < 0 ? axis + shape.rank() : axis;
}

}  // namespace

Tensor Tensor::view(std::int64_t offset, const Shape& shape, const Strides& strides) const {
  if (!present_) fail(ErrorCode::invalid_argument, "a null tensor has no views");
  if (strides.rank() != shape.rank()) {
    fail(ErrorCode::invalid_argument, "the strides {} do not match the shape {}", strides, shape);
  }
  const auto size = static_cast<Index>(size_of(dtype_));
  const Index before = static_cast<Index>(offset_) / size;
  const Index after = static_cast<Index>(storage_bytes_ - offset_) / size;
  const Range reach = byte_range({dtype_, shape}, strides);
  if (reach.size() == 0) {
    offset = 0;
  } else if (offset < -before - reach.begin / size || offset > after - reach.end / size) {
    fail(ErrorCode::invalid_argument,
         "a view of shape {} with strides {} at offset {} leaves the tensor's memory, whose "
         "offsets run from {} to {}",
         shape, strides, offset, -before, after - 1);
  }
  Tensor result = *this;
  result.offset_ = static_cast<std::size_t>(static_cast<Index>(offset_) + offset * size);
  result.shape_ = shape;
  result.strides_ = strides;
  result.capacity_ = result.is_dense() ? static_cast<std::size_t>(reach.size()) : 0;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] > 1 && strides[axis] == 0) result.writable_ = false;
  }
  return result;
}

Tensor Tensor::slice(int axis, std::int64_t begin, std::int64_t end, std::int64_t step) const {
  const Index along = axis_within(axis, shape_);
  const Range range = step > 0 ? Range{begin, end} : Range{end, begin};
  const Index shift = step > 0 ? 0 : 1;
  if (step == 0 || range.begin < -shift || range.begin > range.end ||
      range.end > shape_[along] - shift) {
    fail(ErrorCode::invalid_argument, "cannot slice axis {} of {} from {} to {} by {}", axis,
         shape_, begin, end, step);
  }
  if (range.size() == 0) return view(0, with(shape_, along, 0), strides_);
  const Index count = std::abs((range.size() - 1) / step) + 1;
  return view(begin * strides_[along], with(shape_, along, count),
              with(strides_, along, strides_[along] * (count > 1 ? step : 1)));
}

Tensor Tensor::select(int axis, std::int64_t index) const {
  const Index along = axis_within(axis, shape_);
  if (index < 0 || index >= shape_[along]) {
    fail(ErrorCode::invalid_argument, "axis {} of {} has no index {}", axis, shape_, index);
  }
  return view(index * strides_[along], without(shape_, along), without(strides_, along));
}

Tensor Tensor::region(const AxisList& start, const Shape& size) const {
  bool inside = start.rank() == size.rank() && size.rank() <= shape_.rank();
  Shape shape = shape_;
  for (int axis = 0; inside && axis < size.rank(); ++axis) {
    inside = start[axis] >= 0 && size[axis] >= 0 && size[axis] <= shape_[axis] - start[axis];
    shape[axis] = size[axis];
  }
  if (!inside) {
    fail(ErrorCode::invalid_argument, "a region of size {} at {} does not lie within {}", size,
         start, shape_);
  }
  return view(dot(start, strides_), shape, strides_);
}

Tensor Tensor::permute(const AxisList& order) const {
  Axes axes = order;
  for (Index& axis : axes) axis = axis_within(axis, shape_);
  const Axes all = all_axes(shape_.rank());
  if (!std::is_permutation(axes.begin(), axes.end(), all.begin(), all.end())) {
    fail(ErrorCode::invalid_argument, "the order {} does not name each axis of {} once", order,
         shape_);
  }
  return view(0, permuted(shape_, axes), permuted(strides_, axes));
}

Tensor Tensor::reshape(const Shape& shape) const {
  Shape target = shape;
  if (Index* open = std::find(target.begin(), target.end(), -1); open != target.end()) {
    *open = 1;
    *open = element_count() / std::max<Index>(falconet::element_count(target), 1);
  }
  if (falconet::element_count(target) != element_count()) {
    fail(ErrorCode::invalid_argument, "cannot reshape {} ({} values) to {}", shape_,
         element_count(), shape);
  }
  const std::optional strides = reshaped_strides(shape_, strides_, target);
  if (!strides) {
    fail(ErrorCode::invalid_argument,
         "no view of {} with strides {} has the shape {}; reshape a copy instead", shape_, strides_,
         target);
  }
  return view(0, target, *strides);
}

Tensor Tensor::broadcast(const Shape& shape) const {
  const int added = shape.rank() - shape_.rank();
  Strides strides = Strides::filled(shape.rank(), 0);
  for (int axis = 0; axis < shape_.rank(); ++axis) {
    if (added < 0 || (shape_[axis] != 1 && shape_[axis] != shape[axis + added])) {
      fail(ErrorCode::invalid_argument, "cannot broadcast {} to {}", shape_, shape);
    }
    if (shape_[axis] != 1) strides[axis + added] = strides_[axis];
  }
  return view(0, shape, strides);
}

Tensor Tensor::reinterpret(DType dtype) const {
  if (size_of(dtype) != size_of(dtype_)) {
    fail(ErrorCode::invalid_argument, "cannot reinterpret {} as {}, which has another size", dtype_,
         dtype);
  }
  Tensor result = view(0, shape_, strides_);
  result.dtype_ = dtype;
  result.quantization_.reset();
  return result;
}

}  // namespace falconet
