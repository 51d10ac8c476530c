// The parts of multi-head attention that its several operators share.
//
// Queries, keys and values are [batch,heads,time,size]; scores are [batch,heads,queries,keys].
// In grouped-query attention, consecutive query heads share one head of keys and values.
#pragma once

#include <optional>

#include "ir/attention.h"
#include "ops/node.h"

namespace falconet {

/// From [batch,time,heads*size], and back.
Value split_heads(Builder& b, const Value& x, Index heads);
Value join_heads(Builder& b, const Value& x);

/// `present` after `past`, if there is one, along time.
Value append_to_past(Builder& b, const std::optional<Value>& past, const Value& present);

/// The node's scale, which is one over the root of the heads' size if absent or zero.
float read_scale(const Node& node, Index size);

/// Adds to the bias a term that is zero where `visible` is true, and `masked_value` elsewhere.
void add_mask(Builder& b, AttentionOperands& heads, const Value& visible, double masked_value);

/// Rotary position embedding (RoPE): rotates the first pairs of each head by angles whose cosines
/// and sines are [batch,time,pairs]. A pair is two neighbours if `interleaved`, and else `pairs`
/// apart.
Value apply_rotary(Builder& b, const Value& x, const Value& cosines, const Value& sines,
                   bool interleaved);

}  // namespace falconet
