#include "graph/graph.h"

#include <algorithm>
#include <functional>
#include <queue>

#include "core/fail.h"

namespace falconet {

const AttributeValue* GraphNode::find_attribute(std::string_view name) const {
  for (const Attribute& attribute : attributes) {
    if (attribute.name == name) return &attribute.value;
  }
  return nullptr;
}

const Subgraph& GraphNode::subgraph(std::string_view name) const {
  const auto* found = std::get_if<Subgraph>(find_attribute(name));
  if (found == nullptr) fail(ErrorCode::invalid_model, "the graph {} is missing", quote(name));
  return *found;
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

  std::vector<std::vector<std::size_t>> readers(count);
  std::vector<int> waiting_for(count);
  std::priority_queue<std::size_t, std::vector<std::size_t>, std::greater<>> ready;
  for (std::size_t node = 0; node < count; ++node) {
    for (const NameId name : graph.nodes[node].reads()) {
      if (producer[name] == count) continue;
      readers[producer[name]].push_back(node);
      ++waiting_for[node];
    }
    if (waiting_for[node] == 0) ready.push(node);
  }

  std::vector<GraphNode> sorted;
  sorted.reserve(count);
  while (!ready.empty()) {
    const std::size_t node = ready.top();
    ready.pop();
    sorted.push_back(std::move(graph.nodes[node]));
    for (const std::size_t reader : readers[node]) {
      if (--waiting_for[reader] == 0) ready.push(reader);
    }
  }
  for (std::size_t node = 0; node < count; ++node) {
    if (waiting_for[node] > 0) {
      blame(graph.nodes[node].info, {ErrorCode::invalid_model, "its inputs depend on a cycle"});
    }
  }
  graph.nodes = std::move(sorted);
}

void blame(const NodeInfo& node, const Error& error, std::string_view suffix) {
  if (!error.node().empty()) throw error;
  throw Error(error.code(),
              message("node {} ({}): {}{}", quote(node.name), printable(node.op_type), error.what(),
                      suffix),
              node.name);
}

}  // namespace falconet
