// Stores weights in float16.
#pragma once

#include "tools/edit/wiring.h"

namespace falconet::tools {

/// Each large float32 matrix or filter becomes a float16 one and a Cast, so that arithmetic,
/// inputs and outputs keep their type. Gives the names of those that float16 cannot hold.
Names halve_weights(Document& document);

}  // namespace falconet::tools
