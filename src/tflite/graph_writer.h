// Adds values and nodes to the graph that a reader is making.
#pragma once

#include <span>
#include <string>
#include <unordered_map>

#include "graph/expansion.h"
#include "graph/graph.h"

namespace falconet::tflite {

/// TFLite's names need not be unique, so one that is taken gets a number.
class UniqueNames {
 public:
  std::string take(std::string name);

 private:
  std::unordered_map<std::string, int> uses_;
};

class GraphWriter {
 public:
  GraphWriter(Graph& target, Expansion& expansion) : graph(target), expansion_(expansion) {}

  NameId define(std::string name);

  /// Defines the node's outputs. Nodes have no names in the file, so it is named after the first.
  std::vector<NameId> add(GraphNode node, std::span<const std::string> outputs);
  NameId add_with_one_output(GraphNode node, const std::string& output);

  Graph& graph;

 private:
  Expansion& expansion_;
  UniqueNames value_names_;
  UniqueNames node_names_;
};

}  // namespace falconet::tflite
