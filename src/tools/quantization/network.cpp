#include "tools/quantization/network.h"

#include <algorithm>

#include "tools/edit/equivalence.h"
#include "tools/quantization/weights.h"

namespace falconet::tools {
namespace {

class MultiplyAddCounter : public RunObserver {
 public:
  void step_started(const StepInfo& step) override {
    total += step.multiply_adds;
    if (!step.nodes.empty()) by_node[step.nodes.front().name] += step.multiply_adds;
  }

  std::int64_t total = 0;
  std::unordered_map<std::string, std::int64_t> by_node;
};

}  // namespace

Network::Network(Document document, const Sample& sample, const EvaluationContext& context)
    : document_(std::move(document)), use_def_(document_.graph), context_(context) {
  // One run shows each node's work, and the result type of the matmuls that have no weights.
  Names wanted;
  for (const NodeProto& node : document_.graph.nodes) {
    if (is_one_of(node, {"Conv", "ConvTranspose", "Gemm", "MatMul"})) {
      wanted.push_back(node.outputs[0]);
    }
  }
  const Document named = named_by_outputs(document_);
  const Values gemm_results = Evaluator(named, wanted, context).run(sample);
  MultiplyAddCounter work;
  outputs_of(named, sample, context, &work);
  multiply_adds_ = work.total;

  for (const NodeProto& node : document_.graph.nodes) {
    const Role role = roles_.emplace_back(find_role(node, gemm_results));
    if (role == Role::activation)
      arguments_[node.outputs[0]] = argument_of(variables(node).front());
    if (role != Role::layer) continue;
    const StoredTensor* weights = use_def_.constant(node.inputs[1]);
    layers_.push_back({roles_.size() - 1, work.by_node[node.outputs[0]],
                       weights != nullptr ? std::ssize(weights->bytes.data) : 0});
  }
}

Role Network::find_role(const NodeProto& node, const Values& gemm_results) const {
  if (variables(node).empty()) return Role::other;
  if (is_layer(node, gemm_results)) return Role::layer;
  if (is_rectifier(node)) return Role::rectifier;
  if (is_activation(node)) return Role::activation;
  if (is_data_movement(node)) return Role::data_movement;
  if (is_one_of(node, {"AveragePool", "GlobalAveragePool", "ReduceMean"})) return Role::combination;
  const bool combines = is_one_of(node, {"Add", "Mul", "Concat"}) && variables(node) == node.inputs;
  return combines ? Role::combination : Role::other;
}

bool Network::is_layer(const NodeProto& node, const Values& gemm_results) const {
  const auto result = gemm_results.find(node.outputs[0]);
  if (result == gemm_results.end() || result->second.dtype() != DType::f32) return false;
  if (use_def_.constant(node.inputs[0]) != nullptr) return false;
  if (use_def_.constant(node.inputs[1]) != nullptr) return has_plain_weights(node, use_def_);
  // Weights that are computed, such as those that are quantized already, stay as they are.
  const std::size_t producer = use_def_.producer(node.inputs[1]);
  return node.is("MatMul") &&
         (producer == UseDef::no_node || !variables(this->node(producer)).empty());
}

bool Network::is_rectifier(const NodeProto& node) const {
  // The grid of a value that calibration never saw above zero reaches 1.
  const bool clips_from_zero =
      node.is("Clip") && scalar(node, 1) == 0.0F && (!node.has_input(2) || scalar(node, 2) >= 1.0F);
  if (!node.is("Relu") && !clips_from_zero) return false;
  const std::size_t producer = use_def_.producer(node.inputs[0]);
  return producer != UseDef::no_node && use_def_.consumers(node.inputs[0]).size() == 1 &&
         (role(producer) == Role::layer || role(producer) == Role::combination);
}

bool Network::is_activation(const NodeProto& node) const {
  if (!is_one_of(node, {"Add", "Clip", "Div", "Elu", "Erf", "Gelu", "HardSigmoid", "HardSwish",
                        "LeakyRelu", "Max", "Min", "Mish", "Mul", "Relu", "Selu", "Sigmoid",
                        "Softplus", "Sub", "Tanh"})) {
    return false;
  }
  const std::string argument = argument_of(variables(node).front());
  return std::ranges::all_of(all_inputs_of(node), [&](const std::string& input) {
    const StoredTensor* constant = use_def_.constant(input);
    return constant != nullptr ? constant->type.count() == 1 : argument_of(input) == argument;
  });
}

bool Network::is_data_movement(const NodeProto& node) const {
  if (node.is("Pad")) return !node.has_input(2) || scalar(node, 2) == 0.0F;
  return is_one_of(
      node, {"DepthToSpace", "Flatten", "GlobalMaxPool", "MaxPool", "Reshape", "Resize", "Slice",
             "SpaceToDepth", "Split", "Squeeze", "Transpose", "Unsqueeze"});
}

Names Network::variables(const NodeProto& node) const {
  Names names = all_inputs_of(node);
  std::erase_if(names, [&](const std::string& name) { return use_def_.constant(name) != nullptr; });
  return names;
}

std::optional<float> Network::scalar(const NodeProto& node, std::size_t input) const {
  const StoredTensor* tensor =
      node.has_input(input) ? use_def_.constant(node.inputs[input]) : nullptr;
  if (tensor == nullptr || tensor->type.count() != 1) return std::nullopt;
  return floats_of(*tensor).front();
}

const std::string& Network::argument_of(const std::string& value) const {
  const auto found = arguments_.find(value);
  return found != arguments_.end() ? found->second : value;
}

Names Network::operands(std::size_t number) const {
  const NodeProto& consumer = node(number);
  if (role(number) == Role::other || role(number) == Role::rectifier) return {};
  if (role(number) == Role::data_movement || consumer.is("ReduceMean")) return {consumer.inputs[0]};
  Names names = variables(consumer);
  if (role(number) == Role::activation) {
    std::erase_if(names, [&](const std::string& name) { return argument_of(name) != name; });
  }
  return names;
}

Selection Network::select(std::span<const std::size_t> kept_in_float) const {
  const auto data_producers = [&](std::size_t number) {
    const bool reads_all = role(number) == Role::activation || role(number) == Role::rectifier;
    std::vector<std::size_t> producers;
    for (const std::string& input : reads_all ? variables(node(number)) : operands(number)) {
      const std::size_t producer = use_def_.producer(input);
      if (producer == UseDef::no_node) continue;
      const bool is_indices = node(producer).is("MaxPool") && node(producer).outputs[0] != input;
      if (!is_indices) producers.push_back(producer);
    }
    return producers;
  };

  Selection layers(size());
  for (const LayerCost& layer : layers_) layers[layer.node] = true;
  for (const std::size_t number : kept_in_float) layers[number] = false;

  Selection follows_layer = layers;
  for (std::size_t number = 0; number < size(); ++number) {
    if (role(number) == Role::layer) continue;
    for (const std::size_t producer : data_producers(number)) {
      if (follows_layer[producer]) follows_layer[number] = true;
    }
  }
  Selection selection = layers;
  for (std::size_t number = size(); number-- > 0;) {
    if (!selection[number]) continue;
    for (const std::size_t producer : data_producers(number)) {
      if (follows_layer[producer]) selection[producer] = true;
    }
  }
  // A layer in float would gain little if its input were rounded for the sake of another reader.
  for (const std::size_t layer : kept_in_float) {
    const std::string& input = node(layer).inputs[0];
    for (std::size_t number = 0; number < layer; ++number) {
      const bool leads_there = role(number) == Role::activation &&
                               argument_of(node(number).outputs[0]) == argument_of(input);
      if (leads_there && argument_of(input) != input) selection[number] = false;
    }
  }
  return selection;
}

}  // namespace falconet::tools
