// ONNX's own attention and rotary embedding.
#include <algorithm>

#include "ops/arguments.h"
#include "ops/families.h"
#include "ops/heads.h"
#include "ops/idioms.h"

namespace falconet {
namespace {

// A mask is either bools or terms to add. One that is too short hides the remaining keys.
Value mask_terms(Builder& b, const Value& scores, const Value& mask) {
  require_least_rank(mask, 1, "the mask");
  const Value terms = mask.dtype == DType::boolean ? additive_mask(b, scores, mask, -infinity)
                                                   : b.cast(mask, scores.dtype);
  return pad(b, terms, -1, 0, std::max<Index>(scores.shape[3] - mask.shape.back(), 0), -infinity);
}

AttentionWindow read_window_sizes(const Node& node) {
  const auto read_size = [&](std::string_view side) {
    const Index size = node.integer(side, -1);
    require(size >= -1, "{} is {}, but must be -1 or more", side, size);
    return size >= 0 ? std::optional(size) : std::nullopt;
  };
  AttentionWindow window{read_size("left_window_size"), read_size("right_window_size")};
  if (node.flag("is_causal")) window.after = 0;
  return window;
}

// What the mask, the window, the causal mask and the samples' lengths add to the scores.
std::optional<Value> read_bias(Builder& b, const Node& node, const Value& scores, Index past) {
  std::optional<Value> bias;
  if (node.has_input(3)) bias = mask_terms(b, scores, node.input(3));
  const auto keep_only = [&](const Value& visible) {
    bias =
        bias ? b.select(visible, *bias, -infinity) : additive_mask(b, scores, visible, -infinity);
  };
  const Value keys = positions(b, scores.shape, 3);
  Value first_query = b.full(DType::i64, {}, past);
  if (node.has_input(6)) {
    const Value lengths = along_axis(b, node.input(6), 0, 4);
    keep_only(b.map(Op::less, {keys, lengths}));
    // The cache is the caller's, and the queries are its last valid entries.
    if (!node.has_input(4)) first_query = b.subtract(lengths, scores.shape[2]);
  }
  if (const AttentionWindow window = read_window_sizes(node); window.before || window.after) {
    keep_only(within_window(b, b.add(positions(b, scores.shape, 2), first_query), keys, window));
  }
  return bias;
}

// Whether each query sees no key at all. Under a causal mask alone, each sees the first.
std::optional<Value> find_fully_masked_rows(Builder& b, const Node& node, const Value& bias) {
  if (!node.has_input(3) && !node.has_input(6) && !read_window_sizes(node).before)
    return std::nullopt;
  return b.map(Op::equal, {b.reduce(bias, ReduceOp::maximum, {-1}), -infinity});
}

void attention(Builder& b, const Node& node) {
  const DType dtype = node.input(0).dtype;
  const bool heads_are_joined = node.input(0).rank() == 3;
  const auto heads = [&](std::size_t input, std::string_view count) {
    const Value& x = node.input(input);
    if (heads_are_joined) return split_heads(b, x, node.integer(count));
    require_rank(x, 4, "a tensor with an axis of heads");
    node.ignore({count});  // It serves only to split them.
    return x;
  };
  node.ignore({"softmax_precision"});  // It is at least float32 here.
  const Value new_keys = heads(1, "kv_num_heads");
  const Value keys = append_to_past(b, node.optional_input(4), new_keys);
  const Value values = append_to_past(b, node.optional_input(5), heads(2, "kv_num_heads"));

  const Value scores = attention_scores(b, node, heads(0, "q_num_heads"), keys);
  const Value capped = soft_cap(b, node, scores);
  const std::optional bias = read_bias(b, node, capped, keys.shape[2] - new_keys.shape[2]);
  const Value masked = bias ? b.add(capped, b.broadcast(*bias, capped.shape)) : capped;
  const std::optional fully_masked = bias ? find_fully_masked_rows(b, node, *bias) : std::nullopt;
  // The softmax of such a query is NaN. Clearing its result is cheaper than clearing its weights.
  const auto cleared = [&](const Value& x) {
    return fully_masked ? b.select(*fully_masked, 0, x) : x;
  };
  const Value weights = b.softmax(masked, -1);
  const Value y = b.cast(cleared(multiply_by_values(b, weights, values)), dtype);
  node.set_output(0, heads_are_joined ? join_heads(b, y) : y);
  node.set_output(1, keys);
  node.set_output(2, values);
  const std::array modes = {scores, capped, masked, cleared(weights)};
  const Index mode = node.integer("qk_matmul_output_mode", 0);
  require(mode >= 0 && mode < std::ssize(modes), "qk_matmul_output_mode {} is unknown", mode);
  node.set_output(3, b.cast(modes.at(static_cast<std::size_t>(mode)), dtype));
}

// Without position_ids, the caches already hold an angle for each sample and time.
void rotary_embedding(Builder& b, const Node& node) {
  const Value& input = node.input(0);
  const bool heads_are_joined = input.rank() == 3;
  const Value x = heads_are_joined ? split_heads(b, input, node.integer("num_heads")) : input;
  require_rank(x, 4, "the input");
  if (!heads_are_joined) node.ignore({"num_heads"});  // It serves only to split them.
  const Index rotated = node.integer("rotary_embedding_dim", 0);
  const auto angles = [&](const Value& cache) {
    const Value rows = node.has_input(3) ? b.gather(cache, node.input(3), 0) : cache;
    return b.slice(rows, -1, 0, (rotated > 0 ? rotated : x.shape[3]) / 2);
  };
  const Value y =
      apply_rotary(b, x, angles(node.input(1)), angles(node.input(2)), node.flag("interleaved"));
  node.set_output(0, heads_are_joined ? join_heads(b, y) : y);
}

}  // namespace

std::span<const Operator> attention_operators() {
  static constexpr Operator table[] = {
      {"Attention", attention},
      {"RotaryEmbedding", rotary_embedding},
  };
  return table;
}

}  // namespace falconet
