// How the nodes and values of a document's graph connect, and the means to add to them.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "core/function_ref.h"
#include "onnx/document/document.h"
#include "onnx/tensor_reader.h"

namespace falconet::tools {

using onnx::Document;
using onnx::GraphProto;
using onnx::NodeProto;
using onnx::TensorProto;
using Names = std::vector<std::string>;
using Renaming = std::unordered_map<std::string, std::string>;

/// A node's inputs, and the outer values that its subgraphs read.
Names reads_of(const NodeProto& node);

/// Visits the branches and loop bodies at every depth, and last the graph itself.
void for_each_graph(GraphProto& graph, FunctionRef<void(GraphProto&)> visit);

/// Visits the nodes of each of those graphs, and those in and below each function.
void for_each_node_list(Document& document, FunctionRef<void(std::vector<NodeProto>&)> visit);

/// Visits each name that the graph itself defines, for a value or for a node.
void for_each_definition(GraphProto& graph, FunctionRef<void(std::string&)> visit);

/// Wherever they are defined, declared or read, at every depth.
void rename_values(GraphProto& graph, const Renaming& renaming);

/// The version of the default domain, or zero if the document does not import it.
std::int64_t standard_opset(const Document& document);

/// Whether the node is one of these operators of the default domain.
bool is_among(const NodeProto& node, std::initializer_list<std::string_view> operators);

bool draws_random_numbers(const NodeProto& node);

/// For a node that draws them.
void set_seed(NodeProto& node, int seed);

/// What the engine calls the node in errors and profiles.
const std::string& name_of(const NodeProto& node);

std::vector<float> floats_of(const StoredTensor& tensor);

/// Who makes and who reads each value, as the graph was when this was made.
class Wiring {
 public:
  static constexpr std::size_t nobody = static_cast<std::size_t>(-1);

  explicit Wiring(const GraphProto& graph);

  /// Null unless the value is an initializer.
  const StoredTensor* constant(const std::string& value) const;
  std::size_t producer(const std::string& value) const;
  /// Once for each use. The graph's caller, who reads the outputs, appears as `nobody`.
  std::span<const std::size_t> readers(const std::string& value) const;
  /// `nobody` unless one node makes the only use of the value.
  std::size_t sole_reader(const std::string& value) const;

 private:
  struct Links {
    std::optional<StoredTensor> constant;
    std::size_t producer = nobody;
    std::vector<std::size_t> readers;
  };

  const Links& links(const std::string& value) const;

  std::unordered_map<std::string, Links> values_;
};

/// Makes values whose names are used nowhere else in a model.
class Namer {
 public:
  explicit Namer(GraphProto& main_graph);

  /// `wish`, with a number after it if that is taken.
  std::string fresh(const std::string& wish);

  /// Adds an initializer to `graph`, and gives its name.
  template <typename T>
  std::string add_constant(GraphProto& graph, const std::string& wish, std::vector<T> elements,
                           const Shape& shape) {
    const StoredTensor tensor = onnx::tensor_of(std::move(elements), {dtype_of<T>(), shape});
    return graph.initializers.emplace_back(TensorProto::of(fresh(wish), tensor)).name;
  }

  /// The same for a single bool, of shape [] or [1].
  std::string add_truth(GraphProto& graph, const std::string& wish, bool truth, const Shape& shape);

 private:
  std::unordered_set<std::string> taken_;
};

}  // namespace falconet::tools
