// Traversals of a document's graphs, and queries on its nodes.
#pragma once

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
Names all_inputs_of(const NodeProto& node);

/// Visits the branches and loop bodies at every depth, and last the graph itself.
void for_each_graph(GraphProto& graph, FunctionRef<void(GraphProto&)> visit);

/// Visits the nodes of each of those graphs, and those in and below each function.
void for_each_node_list(Document& document, FunctionRef<void(std::vector<NodeProto>&)> visit);

/// Visits each name that the graph itself defines, for a value or for a node.
void for_each_definition(GraphProto& graph, FunctionRef<void(std::string&)> visit);

/// Renames values wherever they are defined, declared or read, at every depth.
void rename_values(GraphProto& graph, const Renaming& renaming);

/// The version of the default domain, or zero if the document does not import it.
std::int64_t standard_opset(const Document& document);

/// Whether the node is one of these operators of the default domain.
bool is_one_of(const NodeProto& node, std::initializer_list<std::string_view> operators);

bool draws_random_numbers(const NodeProto& node);

/// For a node that draws random numbers.
void set_seed(NodeProto& node, int seed);

/// What the engine calls the node in errors and profiles.
const std::string& name_of(const NodeProto& node);

std::vector<float> floats_of(const StoredTensor& tensor);

}  // namespace falconet::tools
