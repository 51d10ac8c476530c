#include "ops/heads.h"

#include <cmath>

#include "ir/idioms.h"
#include "ops/arguments.h"

namespace falconet {

Value split_heads(Builder& b, const Value& x, Index heads) {
  require_rank(x, 3, "a tensor with its heads side by side");
  checked_setting(heads, 1, "the number of heads");
  return move_axis(b, split_axis(b, x, 2, {heads, x.shape[2] / heads}), 2, 1);
}

Value join_heads(Builder& b, const Value& x) {
  return join_axes(b, move_axis(b, x, 1, 2), 2, 4);
}

Value append_to_past(Builder& b, const std::optional<Value>& past, const Value& present) {
  return past ? b.concat({*past, b.stored_like(present, *past)}, 2) : present;
}

float read_scale(const Node& node, Index size) {
  const float scale = node.real("scale", 0);
  return scale != 0 ? scale : 1 / std::sqrt(static_cast<float>(size));
}

void add_mask(Builder& b, AttentionOperands& heads, const Value& visible, double masked_value) {
  const DType dtype = is_half(heads.queries.dtype) ? DType::f32 : heads.queries.dtype;
  const Value mask = b.select(visible, b.full(dtype, {}, 0), masked_value);
  heads.bias = heads.bias ? b.add(b.cast(*heads.bias, dtype), mask) : mask;
}

Value apply_rotary(Builder& b, const Value& x, const Value& cosines, const Value& sines,
                   bool interleaved) {
  require_rank(x, 4, "the heads to rotate");
  require_rank(cosines, 3, "the cosines at each position");
  require_shape(sines, cosines.shape, "the sines at each position");
  const Index pairs = cosines.shape[2];
  // With a pair's members along an axis, that is one expression: x * cos + reversed(x) * [-sin,
  // sin].
  const Index pair_axis = interleaved ? 4 : 3;
  const Value pairwise = split_axis(b, b.slice(x, 3, 0, 2 * pairs), 3,
                                    interleaved ? Shape{pairs, 2} : Shape{2, pairs});
  const auto for_pairs = [&](const Value& first, const Value& second) {
    const Value both = stack(b, {first, second}, pair_axis - 1);
    return b.broadcast(unsqueeze(b, both, 1), pairwise.shape);
  };
  const Value rotated = b.add(
      b.multiply(pairwise, for_pairs(cosines, cosines)),
      b.multiply(reverse(b, pairwise, pair_axis), for_pairs(b.map(Op::negate, {sines}), sines)));
  return b.concat({join_axes(b, rotated, 3, 5), b.slice(x, 3, 2 * pairs, x.shape[3] - 2 * pairs)},
                  3);
}

}  // namespace falconet
