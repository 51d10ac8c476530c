// The parts of multi-head attention that its several operators share.
//
// Queries, keys and values are [batch,heads,time,size]; scores are [batch,heads,queries,keys].
// In grouped-query attention, consecutive query heads share one head of keys and values.
#pragma once

#include <optional>

#include "ops/node.h"

namespace falconet {

struct Heads {
  Value queries;
  Value keys;
  Value values;
};

/// From [batch,time,heads*size], and back.
Value split_heads(Builder& b, const Value& x, Index heads);
Value join_heads(Builder& b, const Value& x);

/// `present` after `past`, if there is one, along time.
Value append_to_past(Builder& b, const std::optional<Value>& past, const Value& present);

/// The node's scale, which is one over the root of the heads' size if absent or zero.
float read_scale(const Node& node, Index size);

/// Q times the transpose of K, scaled, in at least float32.
Value attention_scores(Builder& b, const Node& node, const Value& queries, const Value& keys);
/// Bounds the scores smoothly, if the node has a softcap.
Value soft_cap(Builder& b, const Node& node, const Value& scores);
/// Zero where `visible` is true and `masked_value` elsewhere, in the type of the scores.
Value additive_mask(Builder& b, const Value& scores, const Value& visible, double masked_value);
/// Adds that mask to the scores.
Value apply_mask(Builder& b, const Value& scores, const Value& visible, double masked_value);

/// How many keys before and after its own position a query sees. Absent means all.
struct AttentionWindow {
  std::optional<Index> before{};
  std::optional<Index> after{};
};

/// Whether each key is within each query's window. The positions broadcast to the scores.
Value within_window(Builder& b, const Value& queries, const Value& keys,
                    const AttentionWindow& window);
/// The product of the attention weights with V.
Value multiply_by_values(Builder& b, const Value& weights, const Value& values);

/// Rotary position embedding (RoPE): rotates the first pairs of each head by angles whose cosines
/// and sines are [batch,time,pairs]. A pair is two neighbours if `interleaved`, and else `pairs`
/// apart.
Value apply_rotary(Builder& b, const Value& x, const Value& cosines, const Value& sines,
                   bool interleaved);

}  // namespace falconet
