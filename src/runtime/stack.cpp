#include "runtime/stack.h"

#include <algorithm>

#include "core/fail.h"
#include "core/tensor_access.h"
#include "ir/builder.h"

namespace falconet {

Stack::Stack(const ValueInfo& declared) : type_{declared.dtype} {
  if (!declared.shape) return;
  for (const Dimension& dimension : *declared.shape)
    type_.shape.push_back(dimension.size.value_or(0));
}

void Stack::push(const Datum& entry) {
  // Some iterations may give unrounded values and others not, so all are kept in float32.
  const bool widens = is_half(entry.tensor.dtype());
  const Tensor tensor =
      widens
          ? copy_or_convert(entry.tensor, Tensor::uninitialized(DType::f32, entry.tensor.shape()))
          : entry.tensor;
  unrounded_ = widens ? entry.tensor.dtype() : entry.unrounded;
  const HostView elements = TensorAccess::view(tensor);
  if (count_ == 0) type_ = elements.type();
  if (elements.type() != type_) {
    fail(ErrorCode::invalid_argument, "a scanned output changed from {} {} to {} {}", type_.dtype,
         type_.shape, elements.dtype, elements.shape);
  }
  const std::size_t start = bytes_.size();
  pad_to(count_ + 1);
  copy_elements(elements, HostView::dense(bytes_.data() + start, type_));
}

void Stack::pad_to(Index count) {
  const Index size = checked_count({type_.dtype, {count, type_.count()}});
  const std::size_t bytes = static_cast<std::size_t>(size) * size_of(type_.dtype);
  if (bytes > bytes_.capacity()) {
    MemoryCharge charge(std::max(bytes, 2 * bytes_.capacity()));
    bytes_.reserve(charge.bytes());
    charge_ = std::move(charge);
  }
  bytes_.resize(bytes);
  count_ = count;
}

Datum Stack::finish(Index axis, bool reversed) const {
  checked_count(type_);
  HostView all = HostView::dense(bytes_.data(), type_);
  axis = checked_axis(axis, all.shape.rank() + 1);
  if (reversed && count_ > 0) all.data = all.address((count_ - 1) * type_.count());
  all.shape.insert(axis, count_);
  checked_count(all.type());
  all.strides.insert(axis, reversed ? -type_.count() : type_.count());
  return {copy_of(all), nullptr, unrounded_};
}

}  // namespace falconet
