// The parts of multi-head attention that its several operators share.
//
// Queries, keys and values are [batch,heads,time,size]; scores are [batch,heads,queries,keys].
// Consecutive query heads may share one head of keys and values.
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
Value after_past(Builder& b, const std::optional<Value>& past, const Value& present);

/// The node's scale, which is one over the root of the heads' size if absent or zero.
float read_scale(const Node& node, Index size);

/// The scaled products of queries and keys, in at least float32.
Value score(Builder& b, const Node& node, const Value& queries, const Value& keys);
/// Bounds the scores smoothly, if the node has a softcap.
Value soft_cap(Builder& b, const Node& node, const Value& scores);
/// Zero where `visible` is true and `penalty` elsewhere, in the type of the scores.
Value penalties(Builder& b, const Value& scores, const Value& visible, double penalty);
/// Adds those penalties to the scores.
Value hide(Builder& b, const Value& scores, const Value& visible, double penalty);

/// How many keys before and after its own position a query sees. Absent means all.
struct Reach {
  std::optional<Index> before{};
  std::optional<Index> after{};
};

/// Whether each key is within each query's reach. The positions broadcast to the scores.
Value within_reach(Builder& b, const Value& queries, const Value& keys, const Reach& reach);
/// Each query's sum of the values under its weights.
Value mix(Builder& b, const Value& weights, const Value& values);

/// Turns the first pairs of each head through angles whose cosines and sines are
/// [batch,time,pairs]. A pair is two neighbours if `interleaved`, and else `pairs` apart.
Value rotate(Builder& b, const Value& x, const Value& cosines, const Value& sines,
             bool interleaved);

}  // namespace falconet
