// Folds batch normalization and per-channel scales and shifts into a convolution's weights.
#include <algorithm>
#include <cmath>

#include "tools/edit/name_generator.h"
#include "tools/edit/simplify.h"
#include "tools/edit/use_def.h"

namespace falconet::tools {
namespace {

// A per-channel affine map: x * scale + shift.
struct ChannelAffine {
  std::vector<float> scales;
  std::vector<float> shifts;
};

bool is_finite(const std::vector<float>& values) {
  return std::ranges::all_of(values, [](float value) { return std::isfinite(value); });
}

// Folds the nodes after one convolution into it.
class ConvolutionFolder {
 public:
  ConvolutionFolder(GraphProto& graph, const UseDef& use_def, NodeProto& node)
      : graph_(graph), use_def_(use_def), node_(node) {}

  void fold(NameGenerator& name_generator) {
    const StoredTensor* weights = float_constant(node_.inputs[1]);
    if (weights == nullptr || weights->type.count() == 0) return;
    if (node_.has_input(2) && float_constant(node_.inputs[2]) == nullptr) return;
    shape_ = weights->type.shape;
    channels_ = shape_[channel_axis()];

    ChannelAffine total{std::vector<float>(channels_, 1), std::vector<float>(channels_, 0)};
    if (node_.has_input(2)) total.shifts = floats_of(*float_constant(node_.inputs[2]));
    const std::string first_result = node_.outputs[0];
    while (absorb_consumer(total)) continue;
    if (node_.outputs[0] == first_result) return;

    std::vector<float> values = floats_of(*weights);
    const Index run = dense_strides(shape_)[channel_axis()];
    for (Index index = 0; index < std::ssize(values); ++index) {
      values[index] *= total.scales[index / run % channels_];
    }
    const std::string name = node_.inputs[1];
    node_.inputs = {
        node_.inputs[0],
        name_generator.add_constant(graph_, name + "_folded", std::move(values), shape_),
        name_generator.add_constant(graph_, name + "_bias", total.shifts, {channels_})};
  }

 private:
  int channel_axis() const { return node_.is("Conv") ? 0 : 1; }

  const StoredTensor* float_constant(const std::string& name) const {
    const StoredTensor* tensor = use_def_.constant(name);
    return tensor != nullptr && tensor->type.dtype == DType::f32 ? tensor : nullptr;
  }

  // The consumer is left without outputs, and so unused.
  bool absorb_consumer(ChannelAffine& total) {
    const std::size_t number = use_def_.sole_consumer(node_.outputs[0]);
    if (number == UseDef::no_node) return false;
    NodeProto& consumer = graph_.nodes[number];
    const std::optional map = consumer.is("BatchNormalization") ? read_normalization(consumer)
                                                                : read_arithmetic(consumer);
    if (!map || !is_finite(map->scales) || !is_finite(map->shifts)) return false;
    for (Index channel = 0; channel < channels_; ++channel) {
      total.scales[channel] *= map->scales[channel];
      total.shifts[channel] = total.shifts[channel] * map->scales[channel] + map->shifts[channel];
    }
    node_.outputs = std::exchange(consumer.outputs, {});
    return true;
  }

  std::optional<ChannelAffine> read_normalization(const NodeProto& consumer) const {
    if (consumer.outputs.size() != 1 || consumer.integer("training_mode", 0) != 0)
      return std::nullopt;
    std::vector<std::vector<float>> parameters;
    for (const std::string& input : std::span(consumer.inputs).subspan(1)) {
      const StoredTensor* tensor = float_constant(input);
      if (tensor == nullptr || tensor->type.shape != Shape{channels_}) return std::nullopt;
      parameters.push_back(floats_of(*tensor));
    }
    ChannelAffine map{parameters[0], parameters[1]};
    const std::vector<float>& means = parameters[2];
    const std::vector<float>& variances = parameters[3];
    for (Index channel = 0; channel < channels_; ++channel) {
      map.scales[channel] /= std::sqrt(variances[channel] + consumer.real("epsilon", 1e-5F));
      map.shifts[channel] -= means[channel] * map.scales[channel];
    }
    return map;
  }

  std::optional<ChannelAffine> read_arithmetic(const NodeProto& consumer) const {
    if (!is_one_of(consumer, {"Add", "Mul"})) return std::nullopt;
    const StoredTensor* tensor =
        float_constant(consumer.inputs[consumer.inputs[0] == node_.outputs[0]]);
    if (tensor == nullptr || tensor->type.shape.rank() > shape_.rank()) return std::nullopt;
    Shape aligned = tensor->type.shape;
    while (aligned.rank() < shape_.rank()) aligned.insert(0, 1);
    const Index count = tensor->type.count();
    if (count != 1 && (count != channels_ || aligned[1] != channels_)) return std::nullopt;

    std::vector<float> values = floats_of(*tensor);
    values.resize(channels_, float{values.front()});
    if (consumer.is("Mul")) return ChannelAffine{values, std::vector<float>(channels_, 0)};
    return ChannelAffine{std::vector<float>(channels_, 1), values};
  }

  GraphProto& graph_;
  const UseDef& use_def_;
  NodeProto& node_;
  Shape shape_;  // Of the weights.
  Index channels_ = 0;
};

}  // namespace

void fold_into_convolutions(GraphProto& graph) {
  const UseDef use_def(graph);
  NameGenerator name_generator(graph);
  for (NodeProto& node : graph.nodes) {
    if (node.is("Conv") || (node.is("ConvTranspose") && node.integer("group", 1) == 1)) {
      ConvolutionFolder(graph, use_def, node).fold(name_generator);
    }
  }
}

}  // namespace falconet::tools
