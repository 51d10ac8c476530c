#include "tools/quantization/weights.h"

#include <algorithm>
#include <cmath>

namespace falconet::tools {
namespace {

// A quarter of int32's range leaves room for the sum that is added, and for the bias's correction.
constexpr float largest_bias = 0x1p29F;
// For a channel of zeros. It multiplies with the input's scale, and must stay a normal float then.
constexpr float least_weight_scale = 1e-20F;

// The scales of a grouped ConvTranspose each serve one channel of every group.
Index scale_axis(const NodeProto& layer) {
  return layer.is("Conv") || (layer.is("Gemm") && layer.integer("transB", 0) != 0) ? 0 : 1;
}

bool is_finite_float32(const StoredTensor* tensor) {
  return tensor != nullptr && tensor->type.dtype == DType::f32 && tensor->type.count() > 0 &&
         std::ranges::all_of(floats_of(*tensor), [](float value) { return std::isfinite(value); });
}

}  // namespace

bool has_plain_weights(const NodeProto& layer, const UseDef& use_def) {
  const StoredTensor* weights = use_def.constant(layer.inputs[1]);
  if (!is_finite_float32(weights)) return false;
  if (layer.is("MatMul")) return weights->type.shape.rank() == 2;
  if (layer.real("alpha", 1) != 1 || layer.real("beta", 1) != 1) return false;
  if (!layer.has_input(2)) return true;
  const StoredTensor* bias = use_def.constant(layer.inputs[2]);
  const Index channels = output_channels(layer, use_def);
  return is_finite_float32(bias) &&
         (bias->type.shape == Shape{channels} || bias->type.shape == Shape{1, channels});
}

Index output_channels(const NodeProto& layer, const UseDef& use_def) {
  const Index groups = layer.is("ConvTranspose") ? layer.integer("group", 1) : 1;
  return use_def.constant(layer.inputs[1])->type.shape[scale_axis(layer)] * groups;
}

IntegerWeights::IntegerWeights(const NodeProto& layer, const StoredTensor& weights,
                               std::span<const float> bias, float input_scale, WeightFormat format)
    : axis(scale_axis(layer)), scales(weights.type.shape[axis], least_weight_scale) {
  const std::vector values = floats_of(weights);
  const std::size_t run = dense_strides(weights.type.shape)[axis];
  const auto for_each_run = [&](const auto& visit) {
    for (std::size_t first = 0; first < values.size(); first += run) {
      visit(std::span(values).subspan(first, run), scales[first / run % scales.size()]);
    }
  };
  const float largest_weight = format == WeightFormat::int7 ? 63 : 127;
  for_each_run([&](std::span<const float> part, float& scale) {
    for (const float value : part) scale = std::max(scale, std::abs(value) / largest_weight);
  });
  // A channel that training has switched off has tiny weights, whose scale its bias would overflow.
  for (std::size_t channel = 0; channel < bias.size(); ++channel) {
    float& scale = scales[channel % scales.size()];
    scale = std::max(scale, std::abs(bias[channel]) / (input_scale * largest_bias));
  }

  const DType dtype = format == WeightFormat::uint8 ? DType::u8 : DType::i8;
  const std::uint8_t zero_point = format == WeightFormat::uint8 ? 128 : 0;
  std::vector<std::uint8_t> bytes;  // An int8 as its two's complement.
  bytes.reserve(values.size());
  for_each_run([&](std::span<const float> part, float scale) {
    for (const float value : part) bytes.push_back(std::lrint(value / scale) + zero_point);
  });
  integers = onnx::tensor_of(std::move(bytes), {dtype, weights.type.shape});
  zero_points =
      onnx::tensor_of(std::vector(scales.size(), zero_point), {dtype, {std::ssize(scales)}});
}

std::vector<float> IntegerWeights::bias_scales(Index channels, float input_scale) const {
  std::vector<float> result(channels);
  for (std::size_t channel = 0; channel < result.size(); ++channel) {
    result[channel] = input_scale * scales[channel % scales.size()];
  }
  return result;
}

std::vector<std::int32_t> quantize_bias(std::span<const float> bias,
                                        std::span<const float> scales) {
  std::vector<std::int32_t> integers(bias.size());
  std::ranges::transform(bias, scales, integers.begin(), [](double value, double scale) {
    return std::lrint(std::clamp<double>(value / scale, -2 * largest_bias, 2 * largest_bias));
  });
  return integers;
}

}  // namespace falconet::tools
