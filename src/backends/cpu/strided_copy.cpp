#include "backends/cpu/strided_copy.h"

#include <cstring>

#include "core/element.h"

namespace falconet::cpu {
namespace {

struct Axis {
  Index count;
  Index from;  // Strides in bytes.
  Index to;
};

template <std::size_t Size>
void copy_singly(const std::byte* source, std::byte* target, Axis outer, Axis inner) {
  for (Index row = 0; row < outer.count; ++row, source += outer.from, target += outer.to) {
    if (inner.from == Size && inner.to == Size) {
      std::memcpy(target, source, static_cast<std::size_t>(inner.count) * Size);
      continue;
    }
    for (Index i = 0; i < inner.count; ++i) {
      std::memcpy(target + i * inner.to, source + i * inner.from, Size);
    }
  }
}

}  // namespace

StridedCopy::StridedCopy(const VectorKernels& kernels, const TensorType& type, const Strides& from,
                         const Strides& to, int threads)
    : dtype_(type.dtype) {
  std::array strides = {to, from};
  Shape extents = merge_axes(type.shape, strides, 2);
  const int last = extents.rank() - 1;
  const auto& [target, source] = strides;

  // A transposition pairs the contiguous axes of both sides. Other copies take the last two.
  Index rows = std::find(source.begin(), source.end() - 1, 1) - source.begin();
  const bool has_kernel = size_of(dtype_) == sizeof(float) && target[last] == 1;
  if (has_kernel && source[last] == 1) {
    rows = last - 1;
    kernel_ = kernels.copy;
    method_ = "rows";
  } else if (has_kernel && rows != last) {
    kernel_ = kernels.transpose;
    transposes_ = true;
    method_ = "transpose";
  } else {
    rows = last - 1;
  }
  Axes order = without(all_axes(extents.rank()), rows);
  order.insert(last - 1, rows);
  from_ = permuted(source, order);
  to_ = permuted(target, order);
  walk_ = {permuted(extents, order), Cut::either, method_ == "rows" ? 0.3 : 1, threads};
}

void StridedCopy::copy_block(const void* source, void* target,
                             const BlockWalk::Place& place) const {
  const auto size = static_cast<Index>(size_of(dtype_));
  const std::byte* first = static_cast<const std::byte*>(source) + place.offset(from_) * size;
  std::byte* destination = static_cast<std::byte*>(target) + place.offset(to_) * size;
  const int last = from_.rank() - 1;
  const auto [rows, columns] = place.block;
  if (kernel_ != nullptr) {
    kernel_({{reinterpret_cast<const float*>(first), from_[transposes_ ? last : last - 1]},
             {reinterpret_cast<float*>(destination), to_[last - 1]},
             transposes_ ? Block{columns, rows} : place.block});
    return;
  }
  Axis outer{rows, from_[last - 1] * size, to_[last - 1] * size};
  Axis inner{columns, from_[last] * size, to_[last] * size};
  constexpr Index short_loop = 8;
  if (columns < short_loop && rows > columns) std::swap(outer, inner);
  visit_element(dtype_, [&]<typename T>(T /*tag*/) {
    copy_singly<sizeof(T)>(first, destination, outer, inner);
  });
}

void StridedCopy::run(const void* source, void* target, const RunContext& context) const {
  walk_.run(context, [&](const BlockWalk::Place& place, int /*thread*/) {
    copy_block(source, target, place);
  });
}

void StridedCopy::run_here(const void* source, void* target) const {
  walk_.run_here([&](const BlockWalk::Place& place) { copy_block(source, target, place); });
}

}  // namespace falconet::cpu
