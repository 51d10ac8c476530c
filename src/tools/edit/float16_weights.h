// Converts a model's weights to float16, for `convert --half`.
#pragma once

#include "tools/edit/graph_utilities.h"

namespace falconet::tools {

/// Each large float32 matrix or filter becomes a float16 one and a Cast, so that arithmetic,
/// inputs and outputs keep their type. Returns the names of those that float16 cannot hold.
Names convert_weights_to_float16(Document& document);

}  // namespace falconet::tools
