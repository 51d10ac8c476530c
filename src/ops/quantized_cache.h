// The keys or values of GroupQueryAttention, where its KV cache holds them in 8 or 4 bits.
#pragma once

#include <optional>

#include "ops/node.h"

namespace falconet {

/// Both directions leave the rows of a cache of floats as they are.
class CacheQuantization {
 public:
  /// Reads the attribute `type_name` and the scales for heads of [batch,heads,tokens,size].
  CacheQuantization(Builder& b, const Node& node, std::string_view type_name,
                    std::size_t scales_input, const Shape& heads);

  Value quantize(Builder& b, const Value& rows) const;
  Value dequantize(Builder& b, const Value& stored) const;

 private:
  Index bits_;
  std::optional<Value> scales_;
};

}  // namespace falconet
