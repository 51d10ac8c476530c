#include "tools/edit/name_generator.h"

#include "core/fail.h"

namespace falconet::tools {

// A node without a name is called after its output, so nodes' names are taken too.
NameGenerator::NameGenerator(GraphProto& main_graph) {
  for_each_graph(main_graph, [&](GraphProto& graph) {
    for_each_definition(graph, [&](const std::string& name) { taken_.insert(name); });
    for (const auto& value : graph.value_infos) taken_.insert(value.name);
  });
}

std::string NameGenerator::fresh(const std::string& base) {
  std::string name = base;
  for (int number = 2; !taken_.insert(name).second; ++number) name = message("{}_{}", base, number);
  return name;
}

std::string NameGenerator::add_bool(GraphProto& graph, const std::string& base, bool truth,
                                    const Shape& shape) {
  const StoredTensor tensor =
      onnx::tensor_of(std::vector<std::uint8_t>{truth}, {DType::boolean, shape});
  return graph.initializers.emplace_back(TensorProto::of(fresh(base), tensor)).name;
}

}  // namespace falconet::tools
