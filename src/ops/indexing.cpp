// Operators that read or write at indices which are data.
#include "ops/arguments.h"
#include "ops/families.h"
#include "ops/idioms.h"

namespace falconet {
namespace {

void gather(Builder& b, const Node& node) {
  node.set_output(0, b.gather(node.input(0), node.input(1), node.integer("axis", 0)));
}

}  // namespace

std::span<const Operator> indexing_operators() {
  static constexpr Operator table[] = {
      {"Gather", gather},
  };
  return table;
}

}  // namespace falconet
