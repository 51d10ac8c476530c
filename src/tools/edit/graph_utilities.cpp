#include "tools/edit/graph_utilities.h"

#include <algorithm>

#include "core/host_view.h"

namespace falconet::tools {
namespace {

void collect_definitions(const GraphProto& graph, std::unordered_set<std::string>& names) {
  for (const auto& input : graph.inputs) names.insert(input.name);
  for (const TensorProto& tensor : graph.initializers) names.insert(tensor.name);
  for (const NodeProto& node : graph.nodes) names.insert(node.outputs.begin(), node.outputs.end());
}

void append_captures(const GraphProto& graph, Names& captures) {
  std::unordered_set<std::string> defined;
  collect_definitions(graph, defined);
  const auto read = [&](const std::string& name) {
    if (!defined.contains(name)) captures.push_back(name);
  };
  for (const NodeProto& node : graph.nodes) std::ranges::for_each(all_inputs_of(node), read);
  for (const auto& output : graph.outputs) read(output.name);
}

void for_each_body(std::vector<NodeProto>& nodes, FunctionRef<void(GraphProto&)> visit) {
  for (NodeProto& node : nodes) {
    for (auto& attribute : node.attributes) {
      for (GraphProto& body : attribute.graph) for_each_graph(body, visit);
    }
  }
}

}  // namespace

Names all_inputs_of(const NodeProto& node) {
  Names names = node.inputs;
  std::erase(names, "");
  for (const auto& attribute : node.attributes) {
    for (const GraphProto& body : attribute.graph) append_captures(body, names);
  }
  return names;
}

void for_each_graph(GraphProto& graph, FunctionRef<void(GraphProto&)> visit) {
  for_each_body(graph.nodes, visit);
  visit(graph);
}

void for_each_node_list(Document& document, FunctionRef<void(std::vector<NodeProto>&)> visit) {
  const auto visit_nodes = [&](GraphProto& graph) { visit(graph.nodes); };
  for_each_graph(document.graph, visit_nodes);
  for (onnx::FunctionProto& function : document.functions) {
    for_each_body(function.nodes, visit_nodes);
    visit(function.nodes);
  }
}

void for_each_definition(GraphProto& graph, FunctionRef<void(std::string&)> visit) {
  for (auto& input : graph.inputs) visit(input.name);
  for (TensorProto& tensor : graph.initializers) visit(tensor.name);
  for (NodeProto& node : graph.nodes) {
    std::ranges::for_each(node.outputs, visit);
    visit(node.name);
  }
}

void rename_values(GraphProto& graph, const Renaming& renaming) {
  const auto rename = [&](std::string& name) {
    if (const auto found = renaming.find(name); found != renaming.end()) name = found->second;
  };
  for_each_graph(graph, [&](GraphProto& each) {
    for_each_definition(each, rename);
    for (NodeProto& node : each.nodes) std::ranges::for_each(node.inputs, rename);
    for (auto& output : each.outputs) rename(output.name);
    for (auto& value : each.value_infos) rename(value.name);
  });
}

std::int64_t standard_opset(const Document& document) {
  const auto standard = std::ranges::find(document.opsets, "", &onnx::OperatorSet::domain);
  return standard != document.opsets.end() ? standard->version : 0;
}

bool is_one_of(const NodeProto& node, std::initializer_list<std::string_view> operators) {
  return node.is_standard() && std::ranges::find(operators, node.op_type) != operators.end();
}

bool draws_random_numbers(const NodeProto& node) {
  if (node.is("Dropout")) return node.has_input(2);  // That input can ask for training.
  return is_one_of(node, {"Bernoulli", "Multinomial", "RandomNormal", "RandomNormalLike",
                          "RandomUniform", "RandomUniformLike"});
}

void set_seed(NodeProto& node, int seed) {
  if (node.is("Dropout")) return node.set_integer("seed", seed);
  node.set_real("seed", static_cast<float>(seed));
}

const std::string& name_of(const NodeProto& node) {
  return node.name.empty() && !node.outputs.empty() ? node.outputs.front() : node.name;
}

std::vector<float> floats_of(const StoredTensor& tensor) {
  std::vector<float> values(tensor.type.count());
  const HostView view = HostView::dense(tensor.bytes.data.data(), tensor.type);
  for (Index index = 0; index < std::ssize(values); ++index) {
    values[index] = view.load<float>(index);
  }
  return values;
}

}  // namespace falconet::tools
