#include "backends/cpu/strided_copy.h"

#include <atomic>
#include <cstdlib>

namespace falconet::cpu {
namespace {

// The axis before `end` along which elements lie closest, without being the same.
Index closest_axis(const Strides& strides, Index end) {
  Index best = end - 1;
  for (Index axis = end - 2; axis >= 0; --axis) {
    const Index distance = std::abs(strides[axis]);
    if (distance != 0 && distance < std::abs(strides[best])) best = axis;
  }
  return best;
}

}  // namespace

StridedCopy::StridedCopy(const VectorKernels& kernels, const TensorType& type, const Strides& from,
                         const Strides& to, int threads, bool streams)
    : kernel_(kernels.elements.copy) {
  std::array strides = {to, from};
  outer_ = merge_axes(type.shape, strides, 3);
  to_ = strides[0];
  from_ = strides[1];
  const auto size = static_cast<Index>(size_of(type.dtype));
  const auto take = [&](Index axis) {
    const CopyAxis taken{outer_[axis], from_[axis] * size, to_[axis] * size};
    for (AxisList* list : {&outer_, &from_, &to_}) list->erase(axis);
    return taken;
  };
  const auto take_last = [&] { return take(outer_.rank() - 1); };

  // A transposition pairs the innermost axes of both sides. Short runs move as if they were
  // elements, so then the source's next axis is the third.
  block_ = {.size = size, .columns = take_last(), .streams = streams};
  const Index closest = closest_axis(from_, outer_.rank());
  const Index distance = std::abs(from_[closest]) * size;
  const bool transposes = distance != 0 && distance < std::abs(block_.columns.from);
  block_.rows = transposes ? take(closest) : take_last();
  const bool has_short_runs = !transposes && block_.columns.count * size < Index{memory_alignment};
  block_.layers = has_short_runs ? take(closest_axis(from_, outer_.rank())) : take_last();
  method_ = transposes ? "transpose" : block_.columns.from == size ? "rows" : "strided";

  constexpr Index granule = 64;  // Whole tiles and vectors.
  if (block_.layers.count == 1) {
    const bool is_wide = block_.rows.count * (transposes ? 1 : granule) < block_.columns.count;
    cut_ = is_wide ? &CopyJob::columns : &CopyJob::rows;
  }
  const bool cuts_vectors = cut_ == &CopyJob::columns || (cut_ == &CopyJob::rows && transposes);
  const double cycles = static_cast<double>(type.bytes()) * (method_ == "rows" ? 0.075 : 0.25);
  partition_ = {element_count(outer_), (block_.*cut_).count, cuts_vectors ? granule : 1,
                task_count(cycles, threads)};
}

void StridedCopy::copy_block(const void* source, void* target, Index position, Range part) const {
  CopyJob job = block_;
  CopyAxis& cut = job.*cut_;
  job.source = static_cast<const std::byte*>(source) +
               offset_at(position, outer_, from_) * job.size + part.begin * cut.from;
  job.target = static_cast<std::byte*>(target) + offset_at(position, outer_, to_) * job.size +
               part.begin * cut.to;
  cut.count = part.size();
  kernel_(job);
  if (job.streams) std::atomic_thread_fence(std::memory_order_seq_cst);
}

void StridedCopy::run(const void* source, void* target, const RunContext& context) const {
  partition_.run(context, [&](Index position, Range part, int /*thread*/) {
    copy_block(source, target, position, part);
  });
}

void StridedCopy::run_here(const void* source, void* target) const {
  const Index count = element_count(outer_);
  for (Index position = 0; position < count; ++position) {
    copy_block(source, target, position, {0, (block_.*cut_).count});
  }
}

}  // namespace falconet::cpu
