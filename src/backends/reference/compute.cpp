#include "backends/reference/compute.h"

namespace falconet::reference {

void compute(const Primitive& primitive, const Operands& operands) {
  std::visit([&](const auto& kind) { run(kind, operands); }, primitive);
}

}  // namespace falconet::reference
