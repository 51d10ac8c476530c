// Which nodes of a float model can work on 8-bit integers, and which of them should.
#pragma once

#include "tools/edit/evaluator.h"
#include "tools/edit/use_def.h"

namespace falconet::tools {

enum class Role : std::uint8_t {
  other,          ///< Always works on floats.
  layer,          ///< A convolution or a matmul.
  rectifier,      ///< A Relu, or a Clip from zero, which quantizing its result makes redundant.
  activation,     ///< A step of an activation function: it depends on one element of one value.
  data_movement,  ///< Picks or rearranges elements, so it keeps its input's scale and zero point.
  combination,    ///< Adds, multiplies, averages or joins values.
};

/// For each node, whether it works on integers.
using Selection = std::vector<bool>;

struct LayerCost {
  std::size_t node = 0;
  std::int64_t multiply_adds = 0;  ///< For one sample.
  std::int64_t weight_bytes = 0;
};

/// The main graph of a simplified model.
class Network {
 public:
  Network(Document document, const Sample& sample, const EvaluationContext& context);

  const Document& document() const { return document_; }
  const UseDef& use_def() const { return use_def_; }
  const EvaluationContext& context() const { return context_; }
  std::size_t size() const { return roles_.size(); }
  const NodeProto& node(std::size_t number) const { return document_.graph.nodes[number]; }
  Role role(std::size_t number) const { return roles_[number]; }

  const std::vector<LayerCost>& layers() const { return layers_; }
  /// Of the whole model, whether they can be quantized or not.
  std::int64_t multiply_adds() const { return multiply_adds_; }

  /// The value that this one is a function of, element by element; or else the value itself.
  const std::string& argument_of(const std::string& value) const;

  /// The inputs that the node takes quantized when it works on integers. Nothing is rounded between
  /// the steps of an activation function, which an engine looks up in one table.
  Names operands(std::size_t number) const;

  /// All layers except `kept_in_float`, and the nodes that lead from one of them to another. What
  /// follows the last layers stays in float, so boxes and scores never come to share a scale.
  Selection select(std::span<const std::size_t> kept_in_float) const;

 private:
  Role find_role(const NodeProto& node, const Values& gemm_results) const;
  bool is_layer(const NodeProto& node, const Values& gemm_results) const;
  bool is_rectifier(const NodeProto& node) const;
  bool is_activation(const NodeProto& node) const;
  bool is_data_movement(const NodeProto& node) const;
  Names variables(const NodeProto& node) const;
  std::optional<float> scalar(const NodeProto& node, std::size_t input) const;

  Document document_;
  UseDef use_def_;
  EvaluationContext context_;
  std::vector<Role> roles_;
  std::unordered_map<std::string, std::string> arguments_;
  std::vector<LayerCost> layers_;
  std::int64_t multiply_adds_ = 0;
};

}  // namespace falconet::tools
