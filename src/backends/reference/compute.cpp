#include "backends/reference/compute.h"

namespace falconet::reference {

void run(const Picture& picture, const Operands& operands) {
  picture_loops.require()(picture, operands);
}

void run(const Recurrent& recurrent, const Operands& operands) {
  recurrent_loops.require()(recurrent, operands);
}

void compute(const Primitive& primitive, const Operands& operands) {
  std::visit([&](const auto& kind) { run(kind, operands); }, primitive);
}

}  // namespace falconet::reference
