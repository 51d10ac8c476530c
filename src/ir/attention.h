// Emits attention, as one step or spelled out in matmuls and a softmax.
#pragma once

#include "ir/builder.h"

namespace falconet {

/// The inputs that ir/attention_primitive.h describes. The bias need only broadcast to its shape,
/// and the lengths and offsets to theirs.
struct AttentionOperands {
  Value queries;
  Value keys;
  Value values;
  std::optional<Value> bias{};
  std::optional<Value> sinks{};
  std::optional<Value> lengths{};
  std::optional<Value> offsets{};
};

/// Checks the shapes. The result has the queries' type.
Value emit_attention(Builder& b, const Attention& attention, const AttentionOperands& operands);

/// The operands of an Attention step, without those that change nothing.
AttentionOperands attention_operands(Builder& b, std::span<const Value> inputs);

/// All are in at least float32, and all but the output are [batch,heads,queries,keys].
struct SpelledOutAttention {
  Value scores;
  Value capped;
  Value masked;
  Value weights;
  Value output;
};

SpelledOutAttention spell_out_attention(Builder& b, const Attention& attention,
                                        const AttentionOperands& operands);

/// Multiplies each head of `left` by the head of `right` that it shares, without repeating that.
Value matmul_by_shared_heads(Builder& b, const Value& left, const Value& right);

/// Whether each key is within each query's window, by their positions, which broadcast together.
Value within_window(Builder& b, const Value& queries, const Value& keys,
                    const AttentionWindow& window);

}  // namespace falconet
