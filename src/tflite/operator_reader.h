// Reads what an operator is, and its options.
#pragma once

#include "graph/graph.h"
#include "tflite/schema.h"

namespace falconet::tflite {

/// A node without a name, inputs or outputs, and how to connect it.
struct BareNode {
  GraphNode node;
  Role role = Role::plain;
};

/// A node of TFLite's domain.
GraphNode node_of_type(std::string_view type);
/// One of ONNX's.
GraphNode onnx_node(std::string_view type, std::vector<NameId> inputs);

/// Also takes an operator that Falconet lacks, so that one error can list them all.
BareNode read_operator(const Table& model, const Table& entry);

}  // namespace falconet::tflite
