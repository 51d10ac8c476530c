#include "tools/edit/cleanup.h"

#include <algorithm>

#include "graph/topological_order.h"
#include "tools/edit/use_def.h"

namespace falconet::tools {
namespace {

// From this version of the format, an initializer need not be an input.
constexpr std::int64_t ir_with_plain_initializers = 4;

void sort_nodes(GraphProto& graph) {
  const UseDef use_def(graph);
  std::vector<std::vector<std::size_t>> producers;
  for (const NodeProto& node : graph.nodes) {
    std::vector<std::size_t>& list = producers.emplace_back();
    for (const std::string& name : all_inputs_of(node)) list.push_back(use_def.producer(name));
    std::erase(list, UseDef::no_node);
  }
  std::vector<NodeProto> sorted;
  for (const std::size_t node : topological_order(producers)) {
    sorted.push_back(std::move(graph.nodes[node]));
  }
  graph.nodes = std::move(sorted);
}

// A graph's outputs must come from nodes, so those Constant nodes stay.
void gather_constants(GraphProto& graph) {
  const UseDef use_def(graph);
  std::erase_if(graph.inputs, [&](const auto& input) { return use_def.constant(input.name); });
  std::erase_if(graph.nodes, [&](const NodeProto& node) {
    if (!node.is("Constant") || !node.attributes.front().tensor) return false;
    if (std::ranges::count(use_def.consumers(node.outputs[0]), UseDef::no_node) > 0) return false;
    graph.initializers.emplace_back(*node.attributes.front().tensor).name = node.outputs[0];
    return true;
  });
}

// Subgraphs and outputs keep the old names, and with them the values behind those.
void rename_inputs(NodeProto& node, const Renaming& renaming) {
  for (std::string& input : node.inputs) {
    if (const auto found = renaming.find(input); found != renaming.end()) input = found->second;
  }
}

std::string_view raw_text(const TensorProto& tensor) {
  if (!tensor.raw) return {};
  return {reinterpret_cast<const char*>(tensor.raw->data.data()), tensor.raw->data.size()};
}

}  // namespace

void normalize(Document& document) {
  document.ir_version = std::max(document.ir_version, ir_with_plain_initializers);
  for_each_graph(document.graph, [](GraphProto& graph) {
    gather_constants(graph);
    sort_nodes(graph);
  });
}

void bypass_identities(GraphProto& graph) {
  Renaming renaming;
  for (NodeProto& node : graph.nodes) {
    rename_inputs(node, renaming);
    const bool copies = node.is("Identity") || (node.is("Dropout") && !draws_random_numbers(node));
    if (copies && !node.outputs[0].empty()) renaming[node.outputs[0]] = node.inputs[0];
  }
}

void merge_equal_constants(GraphProto& graph) {
  Renaming renaming;
  std::unordered_map<std::string_view, std::vector<const TensorProto*>> by_content;
  for (const TensorProto& tensor : graph.initializers) {
    std::vector<const TensorProto*>& alike = by_content[raw_text(tensor)];
    const auto equal = std::ranges::find(alike, tensor.other_fields, &TensorProto::other_fields);
    if (equal != alike.end()) {
      renaming[tensor.name] = (*equal)->name;
    } else {
      alike.push_back(&tensor);
    }
  }
  for (NodeProto& node : graph.nodes) rename_inputs(node, renaming);
}

void remove_unused(GraphProto& graph) {
  std::unordered_set<std::string> used;
  for (const auto& output : graph.outputs) used.insert(output.name);
  const auto is_used = [&](const std::string& name) { return used.contains(name); };
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    if (std::ranges::none_of(node->outputs, is_used)) {
      node->outputs.clear();
      continue;
    }
    for (const std::string& name : all_inputs_of(*node)) used.insert(name);
  }
  std::erase_if(graph.nodes, [](const NodeProto& node) { return node.outputs.empty(); });
  std::erase_if(graph.initializers, [&](const auto& tensor) { return !is_used(tensor.name); });
  std::erase_if(graph.value_infos, [&](const auto& value) { return !is_used(value.name); });
}

}  // namespace falconet::tools
