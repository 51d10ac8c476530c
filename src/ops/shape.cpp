// Operators that read or change only a tensor's shape.
#include "ops/families.h"

namespace falconet {
namespace {

void identity(Builder& /*b*/, const Node& node) {
  node.set_output(0, node.item(0));
}

}  // namespace

std::span<const Operator> shape_operators() {
  static constexpr Operator table[] = {
      {"Identity", identity},
  };
  return table;
}

}  // namespace falconet
