#include "ir/attention.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "core/fail.h"

namespace falconet {
namespace {

constexpr double minus_infinity = -std::numeric_limits<double>::infinity();

// Farther than any axis reaches, and near enough that sums of a few cannot overflow.
constexpr Index farthest_position = Index{1} << 52;

Index bounded_position(Index position) {
  return std::clamp(position, -farthest_position, farthest_position);
}

// Gives the shape of the scores.
Shape check_heads(const AttentionOperands& operands) {
  const Shape& queries = operands.queries.shape;
  const Shape& keys = operands.keys.shape;
  const Shape& values = operands.values.shape;
  if (queries.rank() != 4 || keys.rank() != 4 || values.rank() != 4 || queries[0] != keys[0] ||
      keys[1] == 0 || queries[1] % keys[1] != 0 || queries[3] != keys[3] ||
      without(keys, 3) != without(values, 3)) {
    fail(ErrorCode::invalid_argument, "queries of shape {} cannot attend to keys {} and values {}",
         queries, keys, values);
  }
  if (!is_float(operands.queries.dtype)) {
    fail(ErrorCode::invalid_argument, "the queries are {}, not floats", operands.queries.dtype);
  }
  return with(queries, 3, keys[2]);
}

// Lays a vector along one of four axes.
Value along(Builder& b, const Value& x, Index axis) {
  return b.reshape(x, with(Shape{1, 1, 1, 1}, axis, x.count()));
}

Value indices_along(Builder& b, Index count, Index axis) {
  check_memory_limit(count * Index{sizeof(Index)});
  std::vector<Index> indices(static_cast<std::size_t>(count));
  std::iota(indices.begin(), indices.end(), 0);
  return along(b, b.integers(indices), axis);
}

// Absent if every query sees every key.
std::optional<Value> visibility(Builder& b, const AttentionWindow& window,
                                const AttentionOperands& operands, const Shape& scores) {
  if (!operands.lengths && !window.before && !window.after) return std::nullopt;
  const Value keys = indices_along(b, scores[3], 3);
  Value queries = indices_along(b, scores[2], 2);
  if (operands.offsets) queries = b.add(queries, along(b, *operands.offsets, 0));
  const Value visible = within_window(b, queries, keys, window);
  if (!operands.lengths) return visible;
  return b.map(Op::bit_and, {visible, b.map(Op::less, {keys, along(b, *operands.lengths, 0)})});
}

Value softmax_with_sinks(Builder& b, const Value& scores, const std::optional<Value>& sinks) {
  if (!sinks) return b.softmax(scores, 3);
  const Value column =
      b.broadcast(along(b, b.cast(*sinks, scores.dtype), 1), with(scores.shape, 3, 1));
  return b.slice(b.softmax(b.concat({scores, column}, 3), 3), 3, 0, scores.shape[3]);
}

Value rows_to_keep(Builder& b, NanRows rule, const Value& scores, const Value& weights) {
  if (rule == NanRows::zero) {
    const Value first = b.slice(weights, 3, 0, 1);  // If one is NaN, all are.
    return b.map(Op::equal, {first, first});
  }
  const Value largest = b.reduce(scores, ReduceOp::maximum, {3});
  return b.map(Op::bit_not, {b.map(Op::equal, {largest, minus_infinity})});
}

// A weight of zero would not hide a NaN in the unused rows of a cache.
Value values_in_use(Builder& b, const AttentionOperands& operands) {
  const Value& values = operands.values;
  if (!operands.lengths) return values;
  const Value rows = indices_along(b, values.shape[2], 2);
  return b.select(b.map(Op::less, {rows, along(b, *operands.lengths, 0)}), values, 0);
}

}  // namespace

Range visible_keys(const AttentionWindow& window, Index query, Index offset, Index length,
                   Index count) {
  const Index position = bounded_position(offset) + query;
  Range keys{0, std::clamp<Index>(length, 0, count)};
  if (window.after) {
    keys.end = std::clamp<Index>(position + bounded_position(*window.after) + 1, 0, keys.end);
  }
  if (window.before) {
    keys.begin = std::clamp<Index>(position - bounded_position(*window.before), 0, keys.end);
  }
  return keys;
}

Value emit_attention(Builder& b, const Attention& attention, const AttentionOperands& operands) {
  const Shape scores = check_heads(operands);
  const auto& [queries, keys, values, bias, sinks, lengths, offsets] = operands;
  if (keys.count() == 0) {
    return b.cast(spell_out_attention(b, attention, operands).output, queries.dtype);
  }
  const Value wide = b.widen(queries);
  const auto is_half_cache = [&](const Value& x) {
    return x.dtype == DType::f16 && !b.is_unrounded(x);
  };
  const DType cache = is_half_cache(keys) && is_half_cache(values) ? DType::f16 : wide.dtype;
  const auto or_else = [&](const std::optional<Value>& x, DType dtype, const Shape& shape,
                           const Operand& neutral) {
    return b.full(dtype, shape, x ? Operand(*x) : neutral);
  };
  const Value output = b.emit(
      attention,
      {wide, b.cast(keys, cache), b.cast(values, cache), or_else(bias, wide.dtype, scores, 0),
       or_else(sinks, wide.dtype, {scores[1]}, minus_infinity),
       or_else(lengths, DType::i64, {scores[0]}, farthest_position),
       or_else(offsets, DType::i64, {scores[0]}, 0)},
      {wide.dtype, with(scores, 3, values.shape[3])});
  return b.cast(output, queries.dtype);
}

AttentionOperands attention_operands(Builder& b, std::span<const Value> inputs) {
  namespace input = attention_input;
  const auto unless = [&](std::size_t number, double neutral) {
    const Value& x = inputs[number];
    return b.uniform_value(x) == neutral ? std::nullopt : std::optional(x);
  };
  return {inputs[input::queries],
          inputs[input::keys],
          inputs[input::values],
          unless(input::bias, 0),
          unless(input::sinks, minus_infinity),
          unless(input::lengths, static_cast<double>(farthest_position)),
          unless(input::offsets, 0)};
}

SpelledOutAttention spell_out_attention(Builder& b, const Attention& attention,
                                        const AttentionOperands& operands) {
  const Shape shape = check_heads(operands);
  const Value scaled = b.multiply(b.widen(operands.queries), attention.scale);
  const Value scores = matmul_by_shared_heads(b, scaled, b.permute(operands.keys, {0, 1, 3, 2}));
  const float cap = attention.soft_cap;
  const Value capped = cap > 0 ? b.multiply(b.map(Op::tanh, {b.divide(scores, cap)}), cap) : scores;

  Value masked = capped;
  if (operands.bias) {
    const Value bias = b.full(capped.dtype, shape, *operands.bias);
    masked = b.select(b.map(Op::less_equal, {bias, masking_bias}), bias, b.add(masked, bias));
  }
  if (const std::optional visible = visibility(b, attention.window, operands, shape)) {
    masked = b.select(*visible, masked, minus_infinity);
  }

  const Value weights = softmax_with_sinks(b, masked, operands.sinks);
  const Value output = matmul_by_shared_heads(b, weights, values_in_use(b, operands));
  if (attention.nan_rows == NanRows::kept || shape[3] == 0) {
    return {scores, capped, masked, weights, output};
  }
  // Clearing a row of the output is cheaper than clearing its weights.
  const Value kept = rows_to_keep(b, attention.nan_rows, masked, weights);
  return {scores, capped, masked, b.select(kept, weights, 0), b.select(kept, output, 0)};
}

Value matmul_by_shared_heads(Builder& b, const Value& left, const Value& right) {
  if (left.shape[0] != right.shape[0] || right.shape[1] == 0 ||
      left.shape[1] % right.shape[1] != 0) {
    fail(ErrorCode::invalid_argument, "heads of shape {} cannot attend to heads of shape {}",
         left.shape, right.shape);
  }
  const Index heads_per_group = left.shape[1] / right.shape[1];
  const Value rows = b.reshape(
      left, {left.shape[0], right.shape[1], heads_per_group * left.shape[2], left.shape[3]});
  return b.reshape(b.matmul(rows, b.cast(right, left.dtype)), with(left.shape, 3, right.shape[3]));
}

// Only the comparisons have the size of the scores.
Value within_window(Builder& b, const Value& queries, const Value& keys,
                    const AttentionWindow& window) {
  const auto edge = [&](Index distance) {
    constexpr Index farthest = (Index{1} << 30) - 1;  // GPUs count positions in 32 bits.
    return b.add(queries, std::clamp(distance, -farthest, farthest));
  };
  std::optional<Value> visible;
  if (window.after) visible = b.map(Op::less_equal, {keys, edge(*window.after)});
  if (window.before) {
    const Value recent = b.map(Op::less_equal, {edge(-*window.before), keys});
    visible = visible ? b.map(Op::bit_and, {*visible, recent}) : recent;
  }
  return visible ? *visible : b.full(DType::boolean, {}, 1);
}

}  // namespace falconet
