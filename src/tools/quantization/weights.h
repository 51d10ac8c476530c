// Quantizes a layer's weights, symmetrically and per channel, and its bias.
#pragma once

#include "tools/edit/graph_utilities.h"
#include "tools/edit/use_def.h"

namespace falconet::tools {

/// Whether a layer's weights are a finite float32 constant, and any bias one with a number for each
/// channel that is added as it is.
bool has_plain_weights(const NodeProto& layer, const UseDef& use_def);

/// The channels of the result of a layer with plain weights.
Index output_channels(const NodeProto& layer, const UseDef& use_def);

/// Without VNNI, x86 multiplies uint8 by int8 with `vpmaddubsw`, which adds each two products in
/// 16 bits and saturates. Engines use it for int8 weights, and widen uint8 weights instead.
enum class WeightFormat : std::uint8_t {
  uint8,  ///< -127 to 127 around a zero point of 128, so that every engine's sums are exact.
  int8,   ///< The same numbers with a sign.
  int7,   ///< -63 to 63 in int8. Two products with uint8 then fit 16 bits.
};

/// Symmetric, with a scale for each output channel.
struct IntegerWeights {
  /// `bias` has a number for each channel, or none.
  IntegerWeights(const NodeProto& layer, const StoredTensor& weights, std::span<const float> bias,
                 float input_scale, WeightFormat format);

  /// The scales of the int32 bias, which are those of the layer's accumulators.
  std::vector<float> bias_scales(Index channels, float input_scale) const;

  Index axis = 0;  ///< Of the weights, along which the scales lie.
  std::vector<float> scales;
  StoredTensor integers;
  StoredTensor zero_points;  ///< One for each scale.
};

std::vector<std::int32_t> quantize_bias(std::span<const float> bias, std::span<const float> scales);

}  // namespace falconet::tools
