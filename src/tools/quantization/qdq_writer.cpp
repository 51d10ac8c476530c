#include "tools/quantization/qdq_writer.h"

#include <algorithm>
#include <tuple>

#include "tools/edit/name_generator.h"
#include "tools/edit/use_def.h"

namespace falconet::tools {

// Builds one output document, node by node.
class QdqWriter::Draft {
 public:
  Draft(const QdqWriter& writer, Selection selection)
      : writer_(writer),
        network_(writer.network_),
        selection_(std::move(selection)),
        document_(network_.document()),
        name_generator_(document_.graph) {
    document_.graph.nodes.clear();
  }

  NodeProto& add_float(std::size_t number) {
    return document_.graph.nodes.emplace_back(network_.node(number));
  }

  NodeProto& add_integer(std::size_t number) {
    NodeProto node = network_.node(number);
    const auto parameters = writer_.parameters_.find(number);
    if (parameters != writer_.parameters_.end()) replace_weights(node, parameters->second);
    const Names operands = network_.operands(number);
    for (std::string& input : node.inputs) {
      if (std::ranges::count(operands, input) > 0) input = rounded(input);
    }
    return document_.graph.nodes.emplace_back(std::move(node));
  }

  std::string fresh(const std::string& base) { return name_generator_.fresh(base); }

  // A Shape that read a value before its rounding would keep it from being fused away.
  Document finish() {
    for (NodeProto& node : document_.graph.nodes) {
      if (!is_one_of(node, {"Shape", "Size"}) || !rounded_.contains(node.inputs[0])) continue;
      node.inputs[0] = rounded_[node.inputs[0]];
    }
    return std::move(document_);
  }

 private:
  template <typename T>
  std::string add_constant(const std::string& base, std::vector<T> elements, const Shape& shape) {
    return name_generator_.add_constant(document_.graph, base, std::move(elements), shape);
  }

  // The selected node of this role that makes the value, or null.
  const NodeProto* made_by(Role role, const std::string& value) const {
    const std::size_t producer = network_.use_def().producer(value);
    const bool is_so =
        producer != UseDef::no_node && selection_[producer] && network_.role(producer) == role;
    return is_so ? &network_.node(producer) : nullptr;
  }

  Quantization grid_of(const std::string& value) const {
    const NodeProto* move = made_by(Role::data_movement, value);
    return move != nullptr ? grid_of(move->inputs[0]) : writer_.grids_.at(value);
  }

  // The value after QuantizeLinear and DequantizeLinear. A rectified one's grid starts at zero and
  // ends within the Clip, so quantizing the rectifier's input gives the same integers.
  std::string rounded(const std::string& value) {
    if (const auto found = rounded_.find(value); found != rounded_.end()) return found->second;
    const Quantization grid = grid_of(value);
    const std::string scale = add_constant(value + "_scale", std::vector{grid.scale}, {});
    const std::string zero_point = add_constant(
        value + "_zero_point", std::vector{static_cast<std::uint8_t>(grid.zero_point)}, {});
    const NodeProto* rectifier = made_by(Role::rectifier, value);
    const std::string integers = name_generator_.fresh(value + "_quantized");
    document_.graph.nodes.push_back({"QuantizeLinear",
                                     {rectifier ? rectifier->inputs[0] : value, scale, zero_point},
                                     {integers}});
    return rounded_[value] = add_dequantize(value, {integers, scale, zero_point}).outputs[0];
  }

  NodeProto& add_dequantize(const std::string& value, Names inputs) {
    return document_.graph.nodes.emplace_back(NodeProto{
        "DequantizeLinear", std::move(inputs), {name_generator_.fresh(value + "_dequantized")}});
  }

  std::string add_constant(const std::string& base, const StoredTensor& tensor) {
    return document_.graph.initializers.emplace_back(TensorProto::of(fresh(base), tensor)).name;
  }

  std::string add_by_channel(const std::string& name, const StoredTensor& integers,
                             const std::vector<float>& scales, const StoredTensor& zero_points,
                             Index axis) {
    NodeProto& node =
        add_dequantize(name, {add_constant(name + "_quantized", integers),
                              add_constant(name + "_scale", scales, {std::ssize(scales)}),
                              add_constant(name + "_zero_point", zero_points)});
    node.set_integer("axis", axis);
    return node.outputs[0];
  }

  void replace_weights(NodeProto& layer, const Parameters& parameters) {
    const auto& [weights, bias] = parameters;
    const std::string bias_name = layer.has_input(2) ? layer.inputs[2] : layer.inputs[1] + "_bias";
    std::string& shared = weights_[{layer.inputs[1], weights.axis, weights.scales}];
    if (shared.empty()) {
      shared = add_by_channel(layer.inputs[1], weights.integers, weights.scales,
                              weights.zero_points, weights.axis);
    }
    layer.inputs = {layer.inputs[0], shared};
    if (bias.empty()) return;
    const std::vector scales =
        weights.bias_scales(std::ssize(bias), grid_of(layer.inputs[0]).scale);
    const TensorType type{DType::i32, {std::ssize(bias)}};
    const StoredTensor integers = onnx::tensor_of(quantize_bias(bias, scales), type);
    const StoredTensor zeros = onnx::tensor_of(std::vector<std::int32_t>(bias.size()), type);
    layer.inputs.push_back(add_by_channel(bias_name, integers, scales, zeros, 0));
  }

  const QdqWriter& writer_;
  const Network& network_;
  Selection selection_;
  Document document_;
  NameGenerator name_generator_;
  std::unordered_map<std::string, std::string> rounded_;
  // Layers that share weights, and scale them alike, go on sharing them.
  std::map<std::tuple<std::string, Index, std::vector<float>>, std::string> weights_;
};

QdqWriter::QdqWriter(const Network& network, Grids grids, WeightFormat format)
    : network_(network), grids_(std::move(grids)) {
  const UseDef& use_def = network.use_def();
  for (const LayerCost& cost : network.layers()) {
    const NodeProto& layer = network.node(cost.node);
    const StoredTensor* weights = use_def.constant(layer.inputs[1]);
    if (weights == nullptr) continue;
    std::vector<float> bias(layer.is("MatMul") ? 0 : output_channels(layer, use_def));
    if (layer.has_input(2)) bias = floats_of(*use_def.constant(layer.inputs[2]));
    const float input_scale = grids_.at(layer.inputs[0]).scale;
    parameters_.emplace(cost.node, Parameters{{layer, *weights, bias, input_scale, format}, bias});
  }
}

Document QdqWriter::write(const Selection& selection) const {
  Draft draft(*this, selection);
  for (std::size_t number = 0; number < network_.size(); ++number) {
    selection[number] ? draft.add_integer(number) : draft.add_float(number);
  }
  return draft.finish();
}

Document QdqWriter::write_side_by_side(Names& quantized_results) const {
  Draft draft(*this, network_.select({}));
  for (std::size_t number = 0; number < network_.size(); ++number) {
    draft.add_float(number);
    if (network_.role(number) != Role::layer) continue;
    quantized_results.push_back(draft.fresh(network_.node(number).outputs[0] + "_twin"));
    draft.add_integer(number).outputs = {quantized_results.back()};
  }
  return draft.finish();
}

std::span<float> QdqWriter::bias(std::size_t layer) {
  const auto found = parameters_.find(layer);
  return found != parameters_.end() ? std::span(found->second.bias) : std::span<float>();
}

}  // namespace falconet::tools
