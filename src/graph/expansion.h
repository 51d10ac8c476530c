// Counts how far inlining expands a model, so that a small file cannot ask for a huge graph.
#pragma once

#include <cstddef>

#include "graph/graph.h"

namespace falconet {

/// Each call of a session matches them by name, which takes the square of their number.
void check_input_and_output_counts(const Graph& graph);

/// Each call throws ErrorCode::past_limit once the total is past the limit on nodes or nesting.
class Expansion {
 public:
  /// `depth` is the number of subgraphs and calls around them.
  void add_nodes(std::size_t count, int depth);
  /// Names, and whatever is read again for another call of a function.
  void add_copy(std::size_t bytes);
  /// An attribute that a node of a function takes over from the call.
  void add_attribute(const AttributeValue& value, int depth);

 private:
  void add_graph(const Graph& graph, int depth);

  std::size_t nodes_ = 0;
  std::size_t copied_bytes_ = 0;
};

}  // namespace falconet
