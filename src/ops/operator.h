// The operator table. Each family's file lists its own operators.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ops/node.h"

namespace falconet {

/// Checks a node and emits its primitives, which also settles its outputs' shapes.
using Lowering = void (*)(Builder& b, const Node& node);

struct Operator {
  std::string_view name;
  /// Null for control flow, which the runtime drives.
  Lowering lower = nullptr;
  /// What it refuses of the specification, for the manual.
  std::string_view limits{};
  std::string_view domain{};
};

/// An operator of ONNX Runtime's own domain, which its optimiser leaves in published files.
constexpr Operator microsoft(std::string_view name, Lowering lower, std::string_view limits = {}) {
  return {name, lower, limits, "com.microsoft"};
}

/// The whole of an operator that applies one operation to its input.
template <Op op>
void unary(Builder& b, const Node& node) {
  node.set_output(0, b.map(op, {node.input(0)}));
}

/// Sorted by domain, then name.
const std::vector<Operator>& all_operators();

const Operator* find_operator(std::string_view domain, std::string_view name);

/// The name of an element type that the node's attributes ask for and Falconet lacks.
std::optional<std::string> unsupported_result_type(const GraphNode& node);

}  // namespace falconet
