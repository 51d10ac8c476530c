// What running a graph needs to know of it, whatever the shapes.
#pragma once

#include <vector>

#include "graph/graph.h"
#include "ops/operator.h"

namespace falconet {

struct Schedule {
  Schedule(const Graph& source, std::vector<NameId> wanted);

  /// Leaves to the runtime the nodes that edit or read a sequence which the graph is given. A
  /// loop's sequence has a new length in each iteration, and a stage would be planned for each.
  void leave_given_sequences_to_runtime();

  struct Entry {
    const GraphNode* node;
    Lowering lower;  ///< Null for a node that the runtime runs itself.
  };

  const Graph& graph;
  std::vector<NameId> outputs;
  std::vector<Entry> entries;           ///< The nodes that the outputs depend on, in order.
  std::vector<std::size_t> writers;     ///< The entries that give any of the outputs.
  std::vector<std::size_t> read_from;   ///< By name: the first entry that reads it.
  std::vector<std::size_t> read_until;  ///< By name: one past the last entry that reads it.
  std::vector<bool> is_output;          ///< By name.
  std::vector<const StoredTensor*> initializers;  ///< By name; null for other values.
};

}  // namespace falconet
