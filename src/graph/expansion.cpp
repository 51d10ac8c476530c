#include "graph/expansion.h"

#include <algorithm>

#include "core/fail.h"
#include "core/limits.h"

namespace falconet {
namespace {

// About what a node with long names takes in a file.
constexpr std::size_t bytes_per_node = 256;

}  // namespace

void check_input_and_output_counts(const Graph& graph) {
  constexpr std::size_t most = 16384;
  if (std::max(graph.inputs.size(), graph.outputs.size()) <= most) return;
  fail(ErrorCode::unsupported, "the model has {} inputs and {} outputs, but may have {} of each",
       graph.inputs.size(), graph.outputs.size(), most);
}

void Expansion::add_nodes(std::size_t count, int depth) {
  nodes_ += count;
  check_limit(&Limits::nesting, depth, "the nesting of graphs and functions");
  check_limit(&Limits::nodes, static_cast<Index>(nodes_), "the model");
}

void Expansion::add_copy(std::size_t bytes) {
  copied_bytes_ += bytes;
  check_limit(&Limits::nodes, static_cast<Index>(copied_bytes_ / bytes_per_node),
              "the text of the model's names and inlined functions");
}

void Expansion::add_attribute(const AttributeValue& value, int depth) {
  const auto add = [&]<typename T>(const T& content) {
    if constexpr (std::is_same_v<T, Subgraph>) {
      add_graph(*content.graph, depth + 1);
    } else if constexpr (requires { content.size(); }) {
      add_copy(content.size() * sizeof(content[0]));
    }
    if constexpr (std::is_same_v<T, std::vector<std::string>>) {
      for (const std::string& text : content) add_copy(text.size());
    }
  };
  std::visit(add, value);
}

// The graph is shared rather than copied, but each place that holds it is checked and planned.
void Expansion::add_graph(const Graph& graph, int depth) {
  add_nodes(graph.nodes.size() + graph.names.size(), depth);
  for (const GraphNode& node : graph.nodes) {
    add_copy(node.inputs.size() + node.attributes.size());
    for (const Attribute& attribute : node.attributes) {
      if (const auto* body = std::get_if<Subgraph>(&attribute.value)) {
        add_graph(*body->graph, depth + 1);
      }
    }
  }
}

}  // namespace falconet
