// Adds values to a document under names that are used nowhere else in it.
#pragma once

#include "tools/edit/graph_utilities.h"

namespace falconet::tools {

class NameGenerator {
 public:
  explicit NameGenerator(GraphProto& main_graph);

  /// `base`, with a number after it if that is taken.
  std::string fresh(const std::string& base);

  /// Adds an initializer to `graph`, and returns its name.
  template <typename T>
  std::string add_constant(GraphProto& graph, const std::string& base, std::vector<T> elements,
                           const Shape& shape) {
    const StoredTensor tensor = onnx::tensor_of(std::move(elements), {dtype_of<T>(), shape});
    return graph.initializers.emplace_back(TensorProto::of(fresh(base), tensor)).name;
  }

  /// The same for a single bool, of shape [] or [1].
  std::string add_bool(GraphProto& graph, const std::string& base, bool truth, const Shape& shape);

 private:
  std::unordered_set<std::string> taken_;
};

}  // namespace falconet::tools
