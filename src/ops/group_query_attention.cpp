// GroupQueryAttention: attention over a KV cache in which each sample has a length of its own.
#include <algorithm>

#include "ops/arguments.h"
#include "ops/families.h"
#include "ops/heads.h"
#include "ops/idioms.h"
#include "ops/indexing.h"

namespace falconet {
namespace {

// Without keys and values, the first input holds the heads of all three.
Heads read_grouped_heads(Builder& b, const Node& node) {
  const Index heads = checked_setting(node.integer("num_heads"), 1, "num_heads");
  const Index shared = checked_setting(node.integer("kv_num_heads"), 1, "kv_num_heads");
  if (node.has_input(1)) {
    return {split_heads(b, node.input(0), heads), split_heads(b, node.input(1), shared),
            split_heads(b, node.input(2), shared)};
  }
  const Value all = split_heads(b, node.input(0), heads + 2 * shared);
  return {b.slice(all, 1, 0, heads), b.slice(all, 1, heads, shared),
          b.slice(all, 1, heads + shared, shared)};
}

// Where a call lies in each sample's sequence. The tensors are int64, and broadcast to the scores.
struct Progress {
  Index total;    // No sample is longer after the call.
  Value before;   // Tokens before the call.
  Value after;    // Tokens after it. Queries beyond these are padding.
  Value queries;  // The position of each.
};

Progress read_progress(Builder& b, const Node& node, const Shape& queries) {
  const Index times = queries[2];
  const auto per_sample = [&](std::size_t input) {
    return b.reshape(b.cast(node.input(input), DType::i64), {queries[0], 1, 1, 1});
  };
  const Value after = b.add(per_sample(5), 1);
  const Value fresh = node.has_input(16) ? per_sample(16) : b.map(Op::minimum, {after, times});
  const Value before = b.subtract(after, fresh);
  return {checked_setting(b.need_integer(node.input(6)), 0, "total_sequence_length"), before, after,
          b.add(before, positions(b, queries, 2))};
}

// In a first prompt, the first of position_ids starts a run that all samples share.
Value rotary_positions(Builder& b, const Node& node, const Progress& progress) {
  const Index times = progress.queries.shape[2];
  if (!node.has_input(9)) return b.reshape(progress.queries, {progress.queries.shape[0], times});
  if (progress.total != times || node.has_input(16)) return node.input(9);
  return b.add(b.reshape(b.slice(flatten(b, node.input(9)), 0, 0, 1), {1, 1}), iota(b, times));
}

void rotate_heads(Builder& b, const Node& node, const Progress& progress, Heads& heads) {
  const bool interleaved = node.flag("rotary_interleaved");
  if (!node.flag("do_rotary")) {
    for (const std::size_t input : {7U, 8U, 9U}) node.ignore_input(input);
    return;
  }
  const Value places = rotary_positions(b, node, progress);
  const Value cosines = b.gather(node.input(7), places, 0);
  const Value sines = b.gather(node.input(8), places, 0);
  for (Value* x : {&heads.queries, &heads.keys}) {
    if (x->shape[2] > 0) *x = apply_rotary(b, *x, cosines, sines, interleaved);
  }
}

// The keys or the values of one call.
struct Cache {
  Value present;
  Value rows;  // What the queries attend to.
  Value
      positions;  // Each row's place in the sequence, or one past all queries' where it is unused.
};

// Each row of the cache holds the position of its own number.
Cache append_to_cache(Builder& b, const Value& past, const Value& news, const Progress& progress) {
  require(progress.total >= news.shape[2], "total_sequence_length is {}, but there are {} new keys",
          progress.total, news.shape[2]);
  Value present = pad(b, past, 2, 0, std::max<Index>(progress.total - past.shape[2], 0), 0);
  // A layer that shares another's cache brings no keys of its own.
  if (news.shape[2] > 0) present = scatter(b, present, progress.queries, news, 2);
  return {present, b.slice(present, 2, 0, progress.total),
          along_axis(b, iota(b, progress.total), 3, 4)};
}

// The cache holds the latest positions from its first row on. Once it is full, it drops as many at
// a time as it has room for beyond the window, and one.
Cache slide_cache(Builder& b, const Value& past, const Value& news, const Progress& progress,
                  Index window) {
  const Index capacity = past.shape[2];
  require(window > 0 && window <= capacity,
          "a sliding cache of {} rows needs a local_window_size from 1 to that", capacity);
  const Index batch = capacity - window + 1;
  const auto first_held = [&](const Value& length) {
    const Value excess = b.clamp(b.subtract(length, capacity), 0, infinity);
    return b.multiply(b.divide(b.add(excess, batch - 1), batch), batch);
  };
  const Value oldest = first_held(progress.before);
  const Value held = b.add(oldest, along_axis(b, iota(b, capacity), 3, 4));
  const Value places =
      b.concat({b.select(b.map(Op::less, {held, progress.before}), held, 2 * max_setting),
                transpose(b, progress.queries)},
               3);
  const Value rows = b.concat({past, news}, 2);
  require_shape(places, {rows.shape[0], 1, 1, rows.shape[2]}, "the keys' positions");

  const Value kept = b.add(first_held(progress.after), positions(b, past.shape, 2));
  const Value sources = b.select(b.map(Op::less, {kept, progress.before}), b.subtract(kept, oldest),
                                 b.add(b.subtract(kept, progress.before), capacity));
  const Value inside = b.broadcast(b.clamp(sources, 0, rows.shape[2] - 1), past.shape);
  return {gather_elements(b, rows, inside, 2), rows, places};
}

// The bias has a column for each position in the sequence.
Value bias_for(Builder& b, const Value& bias, const Value& positions, bool slides) {
  require_rank(bias, 4, "attention_bias");
  if (!slides) return b.slice(bias, 3, 0, positions.shape[3]);
  const Shape shape = broadcast_shapes(with(bias.shape, 3, 1), positions.shape);
  return gather_elements(b, b.broadcast(bias, with(shape, 3, bias.shape[3])),
                         b.broadcast(b.clamp(positions, 0, bias.shape[3] - 1), shape), 3);
}

void refuse_other_forms(const Node& node) {
  if (node.integer("smooth_softmax", 0) > 0) {
    fail(ErrorCode::unsupported, "a smoothed softmax is not supported");
  }
  support_only(node, "qk_output", 0);
  if (node.text("k_quant_type", "NONE") != "NONE" || node.text("v_quant_type", "NONE") != "NONE") {
    fail(ErrorCode::unsupported, "a quantized cache is not supported");
  }
  // These go with a quantized cache, and with inputs that are refused.
  node.ignore({"kv_cache_bit_width", "qk_norm_epsilon", "q_norm_epsilon", "k_norm_epsilon"});
}

void group_query_attention(Builder& b, const Node& node) {
  refuse_other_forms(node);
  Heads heads = read_grouped_heads(b, node);
  const Progress progress = read_progress(b, node, heads.queries.shape);
  rotate_heads(b, node, progress, heads);

  const Index window = node.integer("local_window_size", -1);
  const bool slides = node.flag("sliding_window_cache");
  const auto update = [&](std::size_t input, const Value& news) {
    const Value past = node.has_input(input) ? node.input(input) : b.slice(news, 2, 0, 0);
    require_rank(past, 4, "the cache");
    return slides ? slide_cache(b, past, news, progress, window)
                  : append_to_cache(b, past, news, progress);
  };
  const Cache keys = update(3, heads.keys);
  const Cache values = update(4, heads.values);

  Value scores = soft_cap(b, node, attention_scores(b, node, heads.queries, keys.rows));
  if (node.has_input(10)) {
    const Value bias = bias_for(b, b.widen(node.input(10)), keys.positions, slides);
    scores = b.add(scores, b.broadcast(bias, scores.shape));
  }
  const bool is_causal = node.flag("causal", true);
  require(is_causal || window < 0, "local_window_size needs causal attention");
  const AttentionWindow causal{window > 0 ? std::optional(window - 1) : std::nullopt, 0};
  const Value visible = is_causal ? within_window(b, progress.queries, keys.positions, causal)
                                  : b.map(Op::less, {keys.positions, progress.after});
  const Value y =
      multiply_by_values(b, b.softmax(apply_mask(b, scores, visible, -infinity), -1), values.rows);
  node.set_output(0, b.cast(join_heads(b, y), heads.queries.dtype));
  node.set_output(1, keys.present);
  node.set_output(2, values.present);
}

}  // namespace

std::span<const Operator> group_query_attention_operators() {
  static constexpr Operator table[] = {
      microsoft("GroupQueryAttention", group_query_attention,
                "No smoothed softmax, head sink, norm weights, quantized cache or qk output."),
  };
  return table;
}

}  // namespace falconet
