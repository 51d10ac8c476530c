#include "tools/edit/use_def.h"

namespace falconet::tools {

UseDef::UseDef(const GraphProto& graph) {
  for (const TensorProto& tensor : graph.initializers) values_[tensor.name].constant = tensor.value;
  for (std::size_t node = 0; node < graph.nodes.size(); ++node) {
    for (const std::string& name : all_inputs_of(graph.nodes[node])) {
      values_[name].consumers.push_back(node);
    }
    for (const std::string& name : graph.nodes[node].outputs) values_[name].producer = node;
  }
  for (const auto& output : graph.outputs) values_[output.name].consumers.push_back(no_node);
  values_.erase("");
}

const UseDef::Links& UseDef::links(const std::string& value) const {
  static const Links none;
  const auto found = values_.find(value);
  return found != values_.end() ? found->second : none;
}

const StoredTensor* UseDef::constant(const std::string& value) const {
  const std::optional<StoredTensor>& tensor = links(value).constant;
  return tensor ? &*tensor : nullptr;
}

std::size_t UseDef::producer(const std::string& value) const {
  return links(value).producer;
}

std::span<const std::size_t> UseDef::consumers(const std::string& value) const {
  return links(value).consumers;
}

std::size_t UseDef::sole_consumer(const std::string& value) const {
  return consumers(value).size() == 1 ? consumers(value).front() : no_node;
}

}  // namespace falconet::tools
