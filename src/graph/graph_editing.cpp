#include "graph/graph_editing.h"

namespace falconet {

NameId add_name(Graph& graph, std::string_view name) {
  graph.names.push_back(std::string(name));  // `name` may lie in that list.
  return graph.names.size() - 1;
}

NameId add_input(ModelFile& file, ValueInfo declared) {
  file.graph.inputs.push_back(add_name(file.graph, declared.name));
  file.inputs.push_back(std::move(declared));
  return file.graph.inputs.back();
}

NameId add_integer(Graph& graph, std::string_view name, std::int64_t value) {
  const auto owner = std::make_shared<const std::int64_t>(value);
  const Bytes bytes{std::as_bytes(std::span(owner.get(), 1)), owner};
  graph.initializers.push_back({add_name(graph, name), {{DType::i64, {1}}, bytes}});
  return graph.initializers.back().name;
}

GraphNode make_node(const Graph& graph, std::string_view type, std::vector<NameId> inputs,
                    NameId output, std::vector<Attribute> attributes) {
  // The first version in which Slice takes its bounds as inputs, and a negative axis.
  constexpr std::int64_t opset = 11;
  GraphNode node{};
  node.info = {graph.names[output], std::string(type)};
  node.opset = opset;
  node.inputs = std::move(inputs);
  node.outputs = {output};
  node.attributes = std::move(attributes);
  return node;
}

}  // namespace falconet
