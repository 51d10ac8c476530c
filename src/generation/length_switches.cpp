#include "generation/length_switches.h"

#include <algorithm>

#include "core/element.h"
#include "graph/graph_editing.h"

namespace falconet {
namespace {

// The node of this type that gives the value, or null.
GraphNode* find_producer(Graph& graph, NameId value, std::string_view type, std::size_t inputs) {
  const auto found = std::ranges::find_if(graph.nodes, [&](const GraphNode& node) {
    return node.outputs.size() == 1 && node.outputs[0] == value;
  });
  const bool matches =
      found != graph.nodes.end() && found->info.op_type == type && found->inputs.size() == inputs;
  return matches ? &*found : nullptr;
}

std::optional<Index> find_integer(const Graph& graph, NameId value) {
  const auto found = std::ranges::find(graph.initializers, value, &Initializer::name);
  if (found == graph.initializers.end() || found->tensor.type != TensorType{DType::i64, {}}) {
    return std::nullopt;
  }
  return read_unaligned<std::int64_t>(found->tensor.read().data.data());
}

// Shape(mask)[1]
bool is_length_of(Graph& graph, NameId value, NameId mask) {
  const GraphNode* gather = find_producer(graph, value, "Gather", 2);
  if (gather == nullptr || find_integer(graph, gather->inputs[1]) != 1) return false;
  const GraphNode* shape = find_producer(graph, gather->inputs[0], "Shape", 1);
  return shape != nullptr && shape->inputs[0] == mask && shape->attributes.empty();
}

}  // namespace

std::vector<Index> switch_by_text_length(ModelFile& file, NameId mask) {
  Graph& graph = file.graph;
  std::vector<Index> lengths;
  NameId text_length = omitted;
  for (const GraphNode& node : graph.nodes) {
    if (node.info.op_type != "If" || node.inputs.empty()) continue;
    GraphNode* greater = find_producer(graph, node.inputs[0], "Greater", 2);
    if (greater == nullptr || !is_length_of(graph, greater->inputs[0], mask)) continue;
    const std::optional length = find_integer(graph, greater->inputs[1]);
    if (!length) continue;
    if (lengths.empty()) {
      text_length =
          add_input(file, {std::string(text_length_input), DType::i64, std::vector<Dimension>{}});
    }
    greater->inputs[0] = text_length;
    lengths.push_back(*length);
  }
  return lengths;
}

}  // namespace falconet
