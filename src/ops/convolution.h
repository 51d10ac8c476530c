// Convolution over any number of spatial axes, for the operators that contain one.
#pragma once

#include <optional>

#include "ops/window.h"

namespace falconet {

struct Convolution {
  SlidingWindow window;
  Index groups = 1;
  bool transposed = false;
};

/// Reads the attributes that Conv and its relatives share.
Convolution read_convolution(const Node& node, const Value& x, const Value& weights);

/// `x` is [N,C,...] and the weights are [M,C/groups,...], also when transposed.
Value convolve(Builder& b, const Value& x, const Value& weights, const std::optional<Value>& bias,
               const Convolution& convolution);

}  // namespace falconet
