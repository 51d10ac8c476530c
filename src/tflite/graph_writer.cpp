#include "tflite/graph_writer.h"

#include "core/fail.h"

namespace falconet::tflite {

std::string UniqueNames::take(std::string name) {
  while (const int earlier = uses_[name]++) name += message("_{}", earlier);
  return name;
}

NameId GraphWriter::define(std::string name) {
  expansion_.add_copy(name.size());
  graph.names.push_back(value_names_.take(std::move(name)));
  return graph.names.size() - 1;
}

std::vector<NameId> GraphWriter::add(GraphNode node, std::span<const std::string> outputs) {
  expansion_.add_nodes(1, 0);
  for (const std::string& name : outputs) node.outputs.push_back(define(name));
  // The converter joins the names of all the layers that it has fused, with semicolons.
  const std::string_view whole = outputs.empty() ? node.info.op_type : outputs[0];
  node.info.name = node_names_.take(std::string(whole.substr(0, whole.find(';'))));
  graph.nodes.push_back(std::move(node));
  return graph.nodes.back().outputs;
}

NameId GraphWriter::add_with_one_output(GraphNode node, const std::string& output) {
  return add(std::move(node), {&output, 1}).front();
}

}  // namespace falconet::tflite
