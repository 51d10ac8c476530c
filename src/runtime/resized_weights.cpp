#include "runtime/resized_weights.h"

#include <algorithm>
#include <array>
#include <limits>

namespace falconet {
namespace {

// What a value depends on. Each includes the one before.
enum class Dependence : std::uint8_t { nothing, sizes, data };

struct ValueUse {
  Dependence dependence = Dependence::nothing;
  bool is_resized = false;  // Whether it goes into a value that depends on sizes alone.
};

// The number of the first input that gives the node only sizes, as do those after it.
std::size_t first_input_of_sizes(const GraphNode& node) {
  constexpr std::array<std::string_view, 7> resizers = {"Expand", "Pad",   "Reshape", "Resize",
                                                        "Slice",  "Split", "Tile"};
  const std::string_view op_type = node.info.op_type;
  if (op_type == "Shape" || op_type == "Size") return 0;
  return std::ranges::count(resizers, op_type) > 0 ? 1 : std::numeric_limits<std::size_t>::max();
}

// `uses` comes with the dependence of the graph's captures.
void trace_resizing(const Graph& graph, std::vector<ValueUse>& uses,
                    FunctionRef<void(const StoredTensor&)> visit);

void trace_subgraph(const Subgraph& subgraph, std::vector<ValueUse>& outer,
                    FunctionRef<void(const StoredTensor&)> visit) {
  const Graph& graph = *subgraph.graph;
  std::vector<ValueUse> inner(graph.names.size());
  for (std::size_t i = 0; i < graph.captures.size(); ++i) {
    inner[graph.captures[i]].dependence = outer[subgraph.captured[i]].dependence;
  }
  trace_resizing(graph, inner, visit);
  for (std::size_t i = 0; i < graph.captures.size(); ++i) {
    outer[subgraph.captured[i]].is_resized |= inner[graph.captures[i]].is_resized;
  }
}

void trace_forward(const GraphNode& node, std::vector<ValueUse>& uses,
                   FunctionRef<void(const StoredTensor&)> visit) {
  Dependence result = Dependence::nothing;
  const std::size_t first_of_sizes = first_input_of_sizes(node);
  for (std::size_t i = 0; i < node.inputs.size(); ++i) {
    if (node.inputs[i] == omitted) continue;
    const Dependence most = i < first_of_sizes ? Dependence::data : Dependence::sizes;
    result = std::max(result, std::min(uses[node.inputs[i]].dependence, most));
  }
  for (const Attribute& attribute : node.attributes) {
    if (const auto* body = std::get_if<Subgraph>(&attribute.value)) {
      trace_subgraph(*body, uses, visit);
      result = Dependence::data;
    }
  }
  for (const NameId output : node.outputs) {
    if (output != omitted) uses[output].dependence = result;
  }
}

void trace_backward(const GraphNode& node, std::vector<ValueUse>& uses) {
  const auto resizes = [&](NameId output) {
    if (output == omitted) return false;
    const auto [dependence, is_resized] = uses[output];
    return dependence == Dependence::sizes || (dependence == Dependence::nothing && is_resized);
  };
  if (std::ranges::none_of(node.outputs, resizes)) return;
  for (std::size_t i = 0; i < std::min(node.inputs.size(), first_input_of_sizes(node)); ++i) {
    if (node.inputs[i] != omitted) uses[node.inputs[i]].is_resized = true;
  }
}

void trace_resizing(const Graph& graph, std::vector<ValueUse>& uses,
                    FunctionRef<void(const StoredTensor&)> visit) {
  for (const NameId input : graph.inputs) uses[input].dependence = Dependence::data;
  for (const GraphNode& node : graph.nodes) trace_forward(node, uses, visit);
  for (std::size_t place = graph.nodes.size(); place-- > 0;)
    trace_backward(graph.nodes[place], uses);
  for (const auto& [name, tensor] : graph.initializers) {
    if (uses[name].is_resized) visit(tensor);
  }
}

}  // namespace

void for_each_resized_weight(const Graph& graph, FunctionRef<void(const StoredTensor&)> visit) {
  std::vector<ValueUse> uses(graph.names.size());
  trace_resizing(graph, uses, visit);
}

}  // namespace falconet
