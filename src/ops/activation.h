// The activation that ONNX Runtime's optimizer folds into a convolution or a matmul.
#pragma once

#include "ops/node.h"

namespace falconet {

/// Applies the function that the node's `activation` attribute names, with its parameters.
Value fused_activation(Builder& b, const Node& node, const Value& x,
                       std::array<float, 2> parameters);

}  // namespace falconet
