#include "graph/graph.h"

#include <algorithm>

#include "core/fail.h"
#include "core/snapshot.h"
#include "graph/node_error.h"
#include "graph/topological_order.h"

namespace falconet {

Bytes StoredTensor::read() const {
  return file ? file->read(offset, type.bytes()) : bytes;
}

const AttributeValue* GraphNode::find_attribute(std::string_view name) const {
  for (const Attribute& attribute : attributes) {
    if (attribute.name == name) return &attribute.value;
  }
  return nullptr;
}

std::vector<NameId> GraphNode::reads() const {
  std::vector<NameId> names = inputs;
  std::erase(names, omitted);
  for (const Attribute& attribute : attributes) {
    if (const auto* body = std::get_if<Subgraph>(&attribute.value)) {
      names.insert(names.end(), body->captured.begin(), body->captured.end());
    }
  }
  return names;
}

void sort_nodes(Graph& graph) {
  const std::size_t count = graph.nodes.size();
  std::vector<std::size_t> producer(graph.names.size(), count);
  for (std::size_t node = 0; node < count; ++node) {
    for (const NameId output : graph.nodes[node].outputs) {
      if (output != omitted) producer[output] = node;
    }
  }

  std::vector<std::vector<std::size_t>> producers(count);
  for (std::size_t node = 0; node < count; ++node) {
    for (const NameId name : graph.nodes[node].reads()) {
      if (producer[name] != count) producers[node].push_back(producer[name]);
    }
  }

  std::vector<GraphNode> sorted;
  sorted.reserve(count);
  std::vector<bool> is_sorted(count);
  for (const std::size_t node : topological_order(producers)) {
    sorted.push_back(std::move(graph.nodes[node]));
    is_sorted[node] = true;
  }
  for (std::size_t node = 0; node < count; ++node) {
    if (!is_sorted[node]) {
      fail_at_node(graph.nodes[node].info,
                   {ErrorCode::invalid_model, "its inputs depend on a cycle"});
    }
  }
  graph.nodes = std::move(sorted);
}

}  // namespace falconet
