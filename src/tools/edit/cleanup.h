// Graph clean-ups that need no run of the model, and leave its results bit for bit the same.
#pragma once

#include "tools/edit/graph_utilities.h"

namespace falconet::tools {

/// Sorts the nodes topologically, and makes every constant an initializer that is not
/// also an input. The other edits rely on both.
void normalize(Document& document);

/// Makes the consumers of Identity, and of Dropout outside training, read its input.
void bypass_identities(GraphProto& graph);

/// Deduplicates initializers.
void merge_equal_constants(GraphProto& graph);

/// Dead code elimination: drops the nodes, initializers and declarations that no output needs.
void remove_unused(GraphProto& graph);

}  // namespace falconet::tools
