// The operands of an Attention step, as the jobs and rows that its kernels take.
#pragma once

#include "backends/cpu/kernels/attention/kernels.h"
#include "backends/cpu/parallel_loop.h"
#include "backends/cpu/routines.h"

namespace falconet::cpu {

/// A group is the heads of one sample that share their keys and values. Its rows are their queries,
/// token by token, so that neighbouring rows see nearly the same keys.
class AttentionHeads {
 public:
  explicit AttentionHeads(const StepContext& context);

  Index groups() const { return queries_.shape[0] * keys_.shape[1]; }
  Index rows_per_group() const { return heads_per_group_ * tokens(); }
  Index tokens() const { return queries_.shape[2]; }
  NanRows nan_rows() const { return attention_.nan_rows; }
  Index key_count() const { return keys_.shape[2]; }
  Index key_size() const { return keys_.shape[3]; }
  Index value_size() const { return values_.shape[3]; }
  /// How many groups have their keys side by side: all of a sample's if the cache is token-major.
  Index adjacent_groups() const { return keys_.strides[2] > keys_.strides[1] ? keys_.shape[1] : 1; }

  /// It uses this much, from the start of the shared scratch.
  std::size_t scratch_bytes() const { return range_count() * sizeof(Range); }

  /// Works out which keys each query sees, and gives that list. A run starts with this.
  std::span<const Range> find_visible_keys(const RunContext& context) const;

  /// A job that starts at this group, with no rows and no scratch.
  AttentionJob job(const RunContext& context, Index group) const;
  /// Fills `rows` with those of a group, from number `first` on.
  void list_rows(const RunContext& context, Index group, Index first,
                 std::span<AttentionRow> rows) const;

 private:
  // There is a range for each query, but heads with the same bias share it.
  std::size_t range_count() const {
    return static_cast<std::size_t>(queries_.shape[0] * biased_heads_ * tokens());
  }
  const float* bias_row(const RunContext& context, Index sample, Index head, Index token) const;
  CacheRows cache_rows(const RunContext& context, const HostOperand& cache, Index group) const;

  Attention attention_;
  HostOperand queries_;
  HostOperand keys_;
  HostOperand values_;
  std::optional<HostOperand> bias_;
  HostOperand sinks_;
  HostOperand lengths_;
  HostOperand offsets_;
  HostOperand output_;
  Index heads_per_group_;
  Index biased_heads_ = 1;
  ParallelLoop range_loop_;
};

}  // namespace falconet::cpu
