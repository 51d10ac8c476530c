#include "tools/edit/float16_weights.h"

#include <cmath>

#include "core/element.h"
#include "tools/edit/name_generator.h"

namespace falconet::tools {
namespace {

// Below this, the Cast takes about as much room as it saves.
constexpr Index least_converted_count = 128;
// Rounding alone stays under 2^-11. More means that values overflow or underflow.
constexpr double largest_rounding_error = 1e-3;
constexpr Index onnx_float32 = 1;

std::optional<std::vector<Float16>> to_float16_values(const StoredTensor& tensor) {
  std::vector<Float16> halves;
  double squared_error = 0;
  double squared_norm = 0;
  for (const double value : floats_of(tensor)) {
    const double rounded = to_float(halves.emplace_back(to_float16(value)));
    if (!std::isfinite(value)) continue;
    squared_error += (rounded - value) * (rounded - value);
    squared_norm += value * value;
  }
  if (std::sqrt(squared_error) > largest_rounding_error * std::sqrt(squared_norm)) return {};
  return halves;
}

}  // namespace

Names convert_weights_to_float16(Document& document) {
  Names kept;
  NameGenerator name_generator(document.graph);
  for_each_graph(document.graph, [&](GraphProto& graph) {
    std::vector<NodeProto> casts;
    for (TensorProto& tensor : graph.initializers) {
      const TensorType type = tensor.value.type;
      // Vectors are biases, statistics and scales: small, and the most sensitive.
      if (type.dtype != DType::f32 || type.shape.rank() < 2) continue;
      if (type.count() < least_converted_count) continue;
      std::optional halves = to_float16_values(tensor.value);
      if (!halves) {
        kept.push_back(tensor.name);
        continue;
      }
      const std::string name = name_generator.fresh(tensor.name + "_half");
      casts.emplace_back(NodeProto{"Cast", {name}, {tensor.name}}).set_integer("to", onnx_float32);
      tensor = TensorProto::of(name, onnx::tensor_of(std::move(*halves), {DType::f16, type.shape}));
    }
    graph.nodes.insert(graph.nodes.begin(), casts.begin(), casts.end());
  });
  return kept;
}

}  // namespace falconet::tools
