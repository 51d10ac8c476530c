#include "backends/cpu/attention/heads.h"

namespace falconet::cpu {
namespace {

// Leaves out the keys at both ends that the bias masks: a causal mask's future, or padding. A row
// with no other key keeps them all, since under a finite mask they then share the weight.
Range without_masked_ends(Range keys, const float* bias) {
  Range kept = keys;
  while (kept.begin < kept.end && bias[kept.begin] <= masking_bias) ++kept.begin;
  if (kept.size() == 0) return keys;
  while (bias[kept.end - 1] <= masking_bias) --kept.end;
  return kept;
}

template <typename T>
T* row_at(const RunContext& context, const HostOperand& x, Index sample, Index head, Index token) {
  return x.data<T>(context) + sample * x.strides[0] + head * x.strides[1] + token * x.strides[2];
}

template <typename T>
T element_at(const RunContext& context, const HostOperand& vector, Index index) {
  return vector.data<const T>(context)[index * vector.strides[0]];
}

}  // namespace

AttentionHeads::AttentionHeads(const StepContext& context)
    : attention_(context.primitive<Attention>()),
      queries_(context.input(attention_input::queries, Layout::rows)),
      keys_(context.input(attention_input::keys, Layout::rows)),
      values_(context.input(attention_input::values, Layout::rows)),
      sinks_(context.input(attention_input::sinks)),
      lengths_(context.input(attention_input::lengths)),
      offsets_(context.input(attention_input::offsets)),
      output_(context.output()),
      heads_per_group_(queries_.shape[1] / keys_.shape[1]) {
  const ConstantPtr& constant =
      context.program.constant(context.step.inputs[attention_input::bias]);
  if (!constant || uniform_value(*constant, context.compile.evaluator) != 0) {
    bias_ = context.input(attention_input::bias, Layout::rows);
    if (bias_->strides[1] != 0) biased_heads_ = queries_.shape[1];
  }
  const auto ranges = static_cast<Index>(range_count());
  const auto cycles = static_cast<double>(ranges * (bias_ ? key_count() / 2 : 4));
  range_loop_ = {ranges / tokens(), tokens(), 1, task_count(cycles, context.threads())};
}

const float* AttentionHeads::bias_row(const RunContext& context, Index sample, Index head,
                                      Index token) const {
  return bias_ ? row_at<const float>(context, *bias_, sample, head, token) : nullptr;
}

std::span<const Range> AttentionHeads::find_visible_keys(const RunContext& context) const {
  const std::span ranges(reinterpret_cast<Range*>(context.shared_scratch), range_count());
  range_loop_.run(context, [&](Index run, Range part, int /*thread*/) {
    const Index sample = run / biased_heads_;
    const auto offset = element_at<Index>(context, offsets_, sample);
    const auto length = element_at<Index>(context, lengths_, sample);
    for (Index token = part.begin; token < part.end; ++token) {
      const Range keys = visible_keys(attention_.window, token, offset, length, key_count());
      const float* bias = bias_row(context, sample, run % biased_heads_, token);
      ranges[run * tokens() + token] = bias != nullptr ? without_masked_ends(keys, bias) : keys;
    }
  });
  return ranges;
}

CacheRows AttentionHeads::cache_rows(const RunContext& context, const HostOperand& cache,
                                     Index group) const {
  const Index heads = cache.shape[1];
  const Index offset = group / heads * cache.strides[0] + group % heads * cache.strides[1];
  const Index size = bytes_of(cache.dtype);
  return {cache.data(context) + offset * size, cache.strides[2] * size, cache.shape[3],
          cache.strides[1] * size};
}

AttentionJob AttentionHeads::job(const RunContext& context, Index group) const {
  return {.keys = cache_rows(context, keys_, group),
          .values = cache_rows(context, values_, group),
          .is_half = keys_.dtype == DType::f16,
          .scale = attention_.scale,
          .soft_cap = attention_.soft_cap,
          .nan_rows = attention_.nan_rows};
}

void AttentionHeads::list_rows(const RunContext& context, Index group, Index first,
                               std::span<AttentionRow> rows) const {
  const auto* ranges = reinterpret_cast<const Range*>(context.shared_scratch);
  const Index sample = group / keys_.shape[1];
  const Index first_head = group % keys_.shape[1] * heads_per_group_;
  Index token = first / heads_per_group_;
  Index head = first_head + first % heads_per_group_;
  for (AttentionRow& row : rows) {
    const Index run = biased_heads_ > 1 ? sample * biased_heads_ + head : sample;
    row = {.query = row_at<const float>(context, queries_, sample, head, token),
           .bias = bias_row(context, sample, head, token),
           .output = row_at<float>(context, output_, sample, head, token),
           .keys = ranges[run * tokens() + token],
           .sink = element_at<float>(context, sinks_, head)};
    if (++head < first_head + heads_per_group_) continue;
    head = first_head;
    ++token;
  }
}

}  // namespace falconet::cpu
