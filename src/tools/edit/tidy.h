// Edits that need no run of the model. They change no result by a bit.
#pragma once

#include "tools/edit/wiring.h"

namespace falconet::tools {

/// Puts each node after those that it reads, and makes every constant an initializer that is not
/// also an input. The other edits rely on both.
void normalize(Document& document);

/// Lets the readers of Identity, and of Dropout outside training, read its input.
void bypass_identities(GraphProto& graph);

/// Lets the nodes that read equal initializers share one.
void merge_equal_constants(GraphProto& graph);

/// Drops the nodes, initializers and declarations that no output depends on.
void remove_unused(GraphProto& graph);

}  // namespace falconet::tools
