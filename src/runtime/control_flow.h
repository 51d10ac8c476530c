// Runs the nodes that have subgraphs: If, Loop, Scan and SequenceMap. Nothing is unrolled. Within
// those graphs, it also runs the nodes that work on a sequence from outside.
#pragma once

#include "runtime/graph_runner.h"

namespace falconet {

/// Reads the node's inputs from the runner's slots, and sets its outputs there.
void run_control_flow(const GraphNode& node, GraphRunner& runner, const Call& call);

/// The branch of an If that runs.
const Subgraph& taken_branch(const Node& node, bool condition);

}  // namespace falconet
