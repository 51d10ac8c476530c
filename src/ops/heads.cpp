#include "ops/heads.h"

#include <cmath>

#include "ops/arguments.h"
#include "ops/idioms.h"

namespace falconet {
namespace {

// Multiplies each head of `left` by the head of `right` that it shares, without repeating that.
Value grouped_matmul(Builder& b, const Value& left, const Value& right) {
  require(left.rank() == 4 && right.rank() == 4 && left.shape[0] == right.shape[0] &&
              right.shape[1] > 0 && left.shape[1] % right.shape[1] == 0,
          "heads of shape {} cannot attend to heads of shape {}", left.shape, right.shape);
  const Index heads_per_group = left.shape[1] / right.shape[1];
  const Value rows = b.reshape(
      left, {left.shape[0], right.shape[1], heads_per_group * left.shape[2], left.shape[3]});
  return b.reshape(b.matmul(rows, right), with(left.shape, 3, right.shape[3]));
}

}  // namespace

Value split_heads(Builder& b, const Value& x, Index heads) {
  require_rank(x, 3, "a tensor with its heads side by side");
  checked_setting(heads, 1, "the number of heads");
  return move_axis(b, split_axis(b, x, 2, {heads, x.shape[2] / heads}), 2, 1);
}

Value join_heads(Builder& b, const Value& x) {
  return join_axes(b, move_axis(b, x, 1, 2), 2, 4);
}

Value append_to_past(Builder& b, const std::optional<Value>& past, const Value& present) {
  return past ? b.concat({*past, present}, 2) : present;
}

float read_scale(const Node& node, Index size) {
  const float scale = node.real("scale", 0);
  return scale != 0 ? scale : 1 / std::sqrt(static_cast<float>(size));
}

Value attention_scores(Builder& b, const Node& node, const Value& queries, const Value& keys) {
  require_rank(queries, 4, "the queries");
  const Value scaled = b.multiply(b.widen(queries), read_scale(node, queries.shape[3]));
  return grouped_matmul(b, scaled, transpose(b, b.widen(keys)));
}

Value soft_cap(Builder& b, const Node& node, const Value& scores) {
  const float cap = node.real("softcap", 0);
  return cap > 0 ? b.multiply(b.map(Op::tanh, {b.divide(scores, cap)}), cap) : scores;
}

Value additive_mask(Builder& b, const Value& scores, const Value& visible, double masked_value) {
  return b.select(visible, b.full(scores.dtype, {}, 0), masked_value);
}

// The additive mask is computed before it is broadcast, while it is small.
Value apply_mask(Builder& b, const Value& scores, const Value& visible, double masked_value) {
  return b.add(scores, b.broadcast(additive_mask(b, scores, visible, masked_value), scores.shape));
}

// Only the comparisons have the size of the scores.
Value within_window(Builder& b, const Value& queries, const Value& keys,
                    const AttentionWindow& window) {
  const auto edge = [&](Index distance) {
    return b.add(queries, std::clamp(distance, -max_setting, max_setting));
  };
  std::optional<Value> visible;
  if (window.after) visible = b.map(Op::less_equal, {keys, edge(*window.after)});
  if (window.before) {
    const Value recent = b.map(Op::less_equal, {edge(-*window.before), keys});
    visible = visible ? b.map(Op::bit_and, {*visible, recent}) : recent;
  }
  return visible ? *visible : b.full(DType::boolean, {}, 1);
}

Value multiply_by_values(Builder& b, const Value& weights, const Value& values) {
  return grouped_matmul(b, weights, b.cast(values, weights.dtype));
}

Value apply_rotary(Builder& b, const Value& x, const Value& cosines, const Value& sines,
                   bool interleaved) {
  require_rank(x, 4, "the heads to rotate");
  require_rank(cosines, 3, "the cosines at each position");
  require_shape(sines, cosines.shape, "the sines at each position");
  const Index pairs = cosines.shape[2];
  const Index step = interleaved ? 2 : 1;
  const Value first = b.slice(x, 3, 0, pairs, step);
  const Value second = b.slice(x, 3, interleaved ? 1 : pairs, pairs, step);
  const Value cosine = b.broadcast(unsqueeze(b, cosines, 1), first.shape);
  const Value sine = b.broadcast(unsqueeze(b, sines, 1), first.shape);
  const Value real = b.subtract(b.multiply(first, cosine), b.multiply(second, sine));
  const Value imaginary = b.add(b.multiply(first, sine), b.multiply(second, cosine));
  const Value rest = b.slice(x, 3, 2 * pairs, x.shape[3] - 2 * pairs);
  if (!interleaved) return b.concat({real, imaginary, rest}, 3);
  return b.concat({join_axes(b, stack(b, {real, imaginary}, 4), 3, 5), rest}, 3);
}

}  // namespace falconet
