// Finds the stored tensors from which each size of input makes a constant of its own.
//
// A table of positions is cut to a text's length, or a projection is applied to that. What one plan
// packs of such a tensor is of no use to the next, so a session must hold the tensor itself.
#pragma once

#include "core/function_ref.h"
#include "graph/graph.h"

namespace falconet {

/// Looks in the subgraphs too.
void for_each_resized_weight(const Graph& graph, FunctionRef<void(const StoredTensor&)> visit);

}  // namespace falconet
