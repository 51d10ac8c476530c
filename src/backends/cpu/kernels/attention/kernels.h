// The kernels of attention: one for the many queries of a prompt, and one for a few.
#pragma once

#include <cstddef>
#include <span>

#include "backends/cpu/kernels/operands.h"
#include "ir/attention_primitive.h"

namespace falconet::cpu {

struct AttentionRow {
  const float* query = nullptr;
  const float* bias = nullptr;  ///< At key 0. Null for none, in all of a job's rows or in none.
  float* output = nullptr;
  Range keys{};  ///< Those that it sees.
  float sink = 0;
};

/// The keys or the values of a job's heads.
struct CacheRows {
  const std::byte* data = nullptr;
  Index stride = 0;       ///< In bytes.
  Index size = 0;         ///< The elements of a row.
  Index head_stride = 0;  ///< In bytes.
};

/// Some queries that share their keys and values.
struct AttentionJob {
  std::span<const AttentionRow> rows{};
  CacheRows keys{};
  CacheRows values{};
  bool is_half = false;  ///< Whether those two are float16.
  float scale = 1;
  float soft_cap = 0;
  NanRows nan_rows = NanRows::kept;
  float* scratch = nullptr;
  /// Only `attention_partial` takes several. Each has an equal run of the rows.
  Index heads = 1;
};

/// The keys that `attention` takes at a time. Their scores for a tile stay in the L1 cache.
inline constexpr Index attention_block_keys = 64;
/// How many tiles of queries may share a pass over the keys and values.
inline constexpr Index max_attention_tiles = 4;

struct AttentionFormat {
  /// In floats, for a job of this many tiles.
  Index scratch_size(Index tiles, Index key_size, Index value_size) const {
    const Index row_pair = round_up(key_size, max_lanes) + round_up(value_size, max_lanes);
    return (tiles * row_pair + 2 * attention_block_keys + max_lanes) * tile_rows +
           attention_block_keys * row_pair;
  }

  Index lanes = 0;
  Index tile_rows = 0;
};

/// The most keys in a job of `attention_partial`.
inline constexpr Index attention_chunk_keys = 128;
/// How many of one head's it reads before it turns to the next head.
inline constexpr Index partial_block_keys = 8;

/// What follows the weighted sum of values in an output of `attention_partial`: the largest score,
/// and the sum of the weights, which are exp(score - largest).
inline constexpr Index partial_statistics = 2;

/// Between the rows of its scores, in floats. A store may overhang a chunk.
inline constexpr Index partial_scores_stride = attention_chunk_keys + max_lanes;

/// In floats.
inline Index partial_scratch_size(Index rows, Index key_size, Index value_size) {
  return rows * partial_scores_stride +
         partial_block_keys * round_up(key_size + value_size, max_lanes);
}

/// Whether a row's output is zeros, given the sum of its weights.
__attribute__((always_inline)) inline bool is_zero_row(NanRows rule, float total) {
  return rule == NanRows::zero ? !(total > 0) : rule == NanRows::zero_if_masked && total == 0;
}

namespace kernel {

/// Flash attention, for up to `max_attention_tiles` tiles of rows.
inline constexpr KernelKind<void(const AttentionJob&), AttentionFormat> attention("attention");

/// Attends to one chunk of keys, and leaves the sinks and the division to the caller, who merges
/// the chunks.
inline constexpr KernelKind<void(const AttentionJob&, Range chunk)> attention_partial(
    "attention_partial");

}  // namespace kernel

}  // namespace falconet::cpu
