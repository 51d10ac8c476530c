// Pooling, for the operators of other families that contain it.
#pragma once

#include "ops/node.h"

namespace falconet {

/// With the node's attributes, which are those of AveragePool.
Value average_over_windows(Builder& b, const Node& node, const Value& x);

}  // namespace falconet
