#include "tools/edit/opset_upgrade.h"

#include <algorithm>

#include "core/fail.h"
#include "tools/edit/name_generator.h"

namespace falconet::tools {
namespace {

constexpr std::int64_t oldest_opset = 7;
constexpr std::int64_t target_opset = 13;
constexpr std::int64_t target_ir_version = 7;

bool is_softmax(const NodeProto& node) {
  return is_one_of(node, {"Softmax", "LogSoftmax", "Hardmax"});
}

class Upgrader {
 public:
  /// `known` has the inputs of the main graph's softmax nodes.
  Upgrader(GraphProto& graph, std::int64_t opset, NameGenerator& name_generator,
           const Values& known)
      : graph_(graph), opset_(opset), name_generator_(name_generator), known_(known) {}

  void upgrade() {
    for (NodeProto& node : std::exchange(graph_.nodes, {})) {
      // The engine has not looked at the branches that it did not take.
      if (node.inputs.empty() || node.outputs.empty()) {
        graph_.nodes.push_back(std::move(node));
      } else if (is_softmax(node)) {
        add_softmax(std::move(node));
      } else {
        upgrade(graph_.nodes.emplace_back(std::move(node)));
      }
    }
  }

 private:
  void upgrade(NodeProto& node) {
    if (is_one_of(node, {"Squeeze", "Unsqueeze", "ReduceSum"})) move_integers(node, "axes", 1);
    if (node.is("Split")) move_integers(node, "split", 1);
    if (node.is("TopK")) move_integers(node, "k", 1);
    if (node.is("Slice")) {
      move_integers(node, "starts", 1);
      move_integers(node, "ends", 2);
      move_integers(node, "axes", 3);
    }
    if (node.is("Pad")) {
      move_integers(node, "pads", 1);
      if (node.real("value", 0) != 0) move_real(node, "value", 2);
      node.erase("value");
    }
    if (node.is("Clip")) {
      move_real(node, "min", 1);
      move_real(node, "max", 2);
    }
    if (node.is("Dropout")) node.erase("ratio");
    if (node.is("BatchNormalization")) node.erase("spatial");
    if (node.is("Scatter")) node.op_type = "ScatterElements";
    if (node.is("Upsample") || (node.is("Resize") && opset_ < 11)) upgrade_resize(node);
  }

  template <typename T>
  void set_input(NodeProto& node, std::size_t number, std::string_view attribute,
                 std::vector<T> values, const Shape& shape) {
    node.inputs.resize(std::max(node.inputs.size(), number + 1));
    node.inputs[number] = name_generator_.add_constant(
        graph_, message("{}_{}", node.outputs[0], attribute), std::move(values), shape);
    node.erase(attribute);
  }

  void move_integers(NodeProto& node, std::string_view attribute, std::size_t input) {
    const std::vector values = node.integers(attribute);
    if (!values.empty()) set_input(node, input, attribute, values, {std::ssize(values)});
    node.erase(attribute);
  }

  void move_real(NodeProto& node, std::string_view attribute, std::size_t input) {
    if (node.find(attribute) == nullptr) return;
    set_input(node, input, attribute, std::vector{node.real(attribute, 0)}, {});
  }

  void upgrade_resize(NodeProto& node) {
    if (const std::vector scales = node.reals("scales"); !scales.empty()) {
      set_input(node, 1, "scales", scales, {std::ssize(scales)});
    }
    node.op_type = "Resize";
    node.inputs.resize(2);
    node.inputs = {node.inputs[0], "", node.inputs[1]};
    node.set_text("coordinate_transformation_mode", "asymmetric");
    node.set_text("nearest_mode", "floor");
  }

  // The old form works on all the axes from `axis` on, as if they were one.
  void add_softmax(NodeProto node) {
    const Index axis = node.integer("axis", 1);
    const auto input = known_.find(node.inputs[0]);
    node.set_integer("axis", -1);
    if (axis == -1 || (input != known_.end() && input->second.shape().rank() == axis + 1)) {
      graph_.nodes.push_back(std::move(node));
      return;
    }
    const std::string x = node.inputs[0];
    const std::string y = node.outputs[0];
    const std::string shape = name_generator_.fresh(x + "_shape");
    node.inputs = {name_generator_.fresh(x + "_rows")};
    node.outputs = {name_generator_.fresh(y + "_rows")};
    graph_.nodes.push_back({"Shape", {x}, {shape}});
    graph_.nodes.emplace_back(NodeProto{"Flatten", {x}, node.inputs}).set_integer("axis", axis);
    graph_.nodes.push_back(node);
    graph_.nodes.push_back({"Reshape", {node.outputs[0], shape}, {y}});
  }

  GraphProto& graph_;
  std::int64_t opset_;
  NameGenerator& name_generator_;
  const Values& known_;
};

}  // namespace

void upgrade_to_opset_13(Document& document, const Sample& sample,
                         const EvaluationContext& context) {
  const auto standard = std::ranges::find(document.opsets, "", &onnx::OperatorSet::domain);
  if (standard == document.opsets.end() || standard->version >= target_opset) return;
  const std::int64_t opset = standard->version;
  if (opset < oldest_opset || !document.functions.empty()) {
    fail(ErrorCode::unsupported,
         "{}: cannot bring {}operator set {} to {}. Export the model with that or a later one.",
         context.model_name, opset < oldest_opset ? "" : "functions of ", opset, target_opset);
  }

  Names inputs;
  for (const NodeProto& node : document.graph.nodes) {
    if (is_softmax(node)) inputs.push_back(node.inputs[0]);
  }
  const Values known = Evaluator(document, inputs, context).run(sample);
  NameGenerator name_generator(document.graph);
  for_each_graph(document.graph, [&](GraphProto& graph) {
    Upgrader(graph, opset, name_generator, &graph == &document.graph ? known : Values{}).upgrade();
  });
  standard->version = target_opset;
  document.ir_version = std::max(document.ir_version, target_ir_version);
}

}  // namespace falconet::tools
