#include "graph/variables.h"

#include <unordered_map>

#include "graph/expansion.h"

namespace falconet {
namespace {

ValueInfo declare_variable(const std::string& name, const TensorType& type) {
  std::vector<Dimension> shape;
  for (const Index size : type.shape) shape.push_back({size});
  return {name, type.dtype, std::move(shape)};
}

}  // namespace

std::shared_ptr<const ModelFile> expose_variables(std::shared_ptr<const ModelFile> model) {
  const std::vector<std::string>& names = model->graph.names;
  std::unordered_map<std::string_view, NameId> presents;
  for (NameId value = 0; value < names.size(); ++value) {
    const std::string_view name = names[value];
    if (name.starts_with(present_variable_prefix)) {
      presents.emplace(name.substr(present_variable_prefix.size()), value);
    }
  }
  if (presents.empty()) return model;

  const auto exposed = std::make_shared<ModelFile>(*model);
  Graph& graph = exposed->graph;
  graph.initializers.clear();
  for (const Initializer& initializer : model->graph.initializers) {
    const std::string_view name = names[initializer.name];
    const auto present = name.starts_with(past_variable_prefix)
                             ? presents.find(name.substr(past_variable_prefix.size()))
                             : presents.end();
    if (present == presents.end()) {
      graph.initializers.push_back(initializer);
      continue;
    }
    const TensorType& type = initializer.tensor.type;
    graph.inputs.push_back(initializer.name);
    exposed->inputs.push_back(declare_variable(names[initializer.name], type));
    graph.outputs.push_back(present->second);
    graph.declared_outputs.push_back(declare_variable(names[present->second], type));
  }
  check_input_and_output_counts(graph);
  return exposed;
}

}  // namespace falconet
