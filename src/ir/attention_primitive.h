// The primitive for multi-head attention.
#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <string_view>

#include "core/arithmetic.h"

namespace falconet {

/// How many keys before and after its own position a query sees. Absent means all.
struct AttentionWindow {
  std::optional<Index> before{};
  std::optional<Index> after{};
  bool operator==(const AttentionWindow&) const = default;
};

/// What a query gives if its softmax is NaN: if it sees no key, or has a score of NaN or infinity.
enum class NanRows : std::uint8_t { kept, zero_if_masked, zero };

/// A bias of this or less masks its key: it takes the place of the score.
inline constexpr float masking_bias = std::numeric_limits<float>::lowest();

/// softmax(cap(scale * Q K^T) + bias) V, over the keys that each query sees.
///
/// Consecutive heads of queries share a head of keys and values. Those two may be float16 while the
/// rest is float32. A key outside a query's window, or past the sample's length, may hold anything.
/// Output: [batch,heads,queries,value size].
struct Attention {
  static constexpr std::string_view name = "Attention";
  float scale = 1;
  float soft_cap = 0;  ///< If above zero, a score x becomes `soft_cap * tanh(x / soft_cap)`.
  AttentionWindow window{};
  NanRows nan_rows = NanRows::kept;
  bool operator==(const Attention&) const = default;
};

namespace attention_input {
inline constexpr std::size_t queries = 0;  ///< [batch,heads,queries,size]
inline constexpr std::size_t keys = 1;     ///< [batch,shared heads,keys,size]
inline constexpr std::size_t values = 2;   ///< [batch,shared heads,keys,value size]
inline constexpr std::size_t bias = 3;     ///< [batch,heads,queries,keys]
/// [heads]: one more score, which takes its share of the softmax and has no value.
inline constexpr std::size_t sinks = 4;
inline constexpr std::size_t lengths = 5;  ///< int64 [batch]: how many of the keys are in use.
inline constexpr std::size_t offsets = 6;  ///< int64 [batch]: the first query's position.
}  // namespace attention_input

/// The keys that query number `query` of a sample sees, of `count`. The length and the offset are
/// data, and may be any numbers.
Range visible_keys(const AttentionWindow& window, Index query, Index offset, Index length,
                   Index count);

}  // namespace falconet
