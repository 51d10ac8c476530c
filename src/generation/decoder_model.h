// Changes a copy of a decoder-only model, so that its tokens can share plans and a cache's memory.
#pragma once

#include <string_view>
#include <vector>

#include "falconet/generator.h"
#include "runtime/kv_caches.h"

namespace falconet {

inline constexpr std::string_view mask_input = "attention_mask";
/// These two are added for `CacheShape::capacity`.
inline constexpr std::string_view capacity_input = "kv_cache_capacity";
inline constexpr std::string_view mask_shape_input = "attention_mask_shape";

/// What a run sees of the KV caches. A plan serves one shape.
enum class CacheShape : std::uint8_t {
  exact,     ///< The rows in use.
  capacity,  ///< Spare rows too, after those: GroupQueryAttention is told how many are in use.
  /// Masked rows too, before those, as in a left-padded batch. Not every model allows that.
  left_padded,
};

struct DecoderModel {
  DecoderModel(const Model& original, const GeneratorOptions& options);

  Model model;
  /// The inputs and outputs of its caches, whose first axis is the tokens.
  std::vector<StatePair> caches;
  std::vector<StatePair> other_state;
  CacheShape cache_shape = CacheShape::exact;  ///< The best that it may take.
  /// What is cached for a text up to one of these lengths is void for a longer one, and vice versa.
  std::vector<Index> switch_lengths;
};

}  // namespace falconet
