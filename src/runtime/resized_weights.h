// Finds the weights that constant folding turns into a different constant for each input shape.
//
// An example is a table of position embeddings that is sliced to the sequence length, and perhaps
// then projected. What one plan packs of such a weight is of no use to the next, so a session must
// hold the weight itself.
#pragma once

#include "core/function_ref.h"
#include "graph/graph.h"

namespace falconet {

/// Looks in the subgraphs too.
void for_each_resized_weight(const Graph& graph, FunctionRef<void(const StoredTensor&)> visit);

}  // namespace falconet
