// Turns a GraphProto into a Graph: resolves names, inlines functions, and gathers constants.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "graph/expansion.h"
#include "graph/graph.h"
#include "onnx/messages.h"
#include "onnx/tensor_reader.h"

namespace falconet::onnx {

class GraphReader {
 public:
  GraphReader(const ModelMessage& model, TensorReader& tensors);

  Graph read_main_graph(const GraphMessage& message);

 private:
  /// What the nodes of the model, or of one call of a function, have in common.
  struct Context {
    const Opsets& opsets;
    Expansion& expansion;
    std::string prefix{};  ///< Keeps the names of different calls apart.
    /// The call's, for attributes that refer to them.
    std::map<std::string, AttributeValue, std::less<>> attributes{};
  };

  struct Function {
    const FunctionMessage& message;
    bool was_called = false;
  };

  /// Domain, name and overload.
  using FunctionId = std::tuple<std::string_view, std::string_view, std::string_view>;

  /// The names visible in a graph, or in a function inlined into it.
  struct Scope {
    Graph& graph;
    const Context& context;
    int depth = 0;
    Scope* outer = nullptr;
    std::unordered_map<std::string_view, NameId> names{};
    std::vector<NameId> captured{};

    NameId define(std::string_view name);
    /// Captures the name if an outer graph has it.
    NameId resolve(std::string_view name);
  };

  void read_graph(const GraphMessage& message, Scope& scope);
  void read_nodes(const ByteStrings& nodes, Scope& scope);
  void read_node(const NodeMessage& message, GraphNode& node, Scope& scope);
  std::optional<Attribute> read_attribute(std::string_view bytes, Scope& scope);
  Subgraph read_subgraph(std::string_view bytes, Scope& outer);
  void inline_call(const FunctionMessage& function, GraphNode& call, Scope& caller);

  const ModelMessage& model_;
  TensorReader& tensors_;
  std::map<FunctionId, Function> functions_;
  Expansion expansion_;
  std::unordered_set<std::string_view> four_bit_names_;
};

}  // namespace falconet::onnx
