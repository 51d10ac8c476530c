// What goes into a run and comes out of it.
#pragma once

#include <variant>

#include "falconet/tensor.h"

namespace falconet::ort {

/// Copies share their elements, which are dense and on the host. A null tensor is an empty
/// optional.
using Value = std::variant<Tensor, Sequence>;

}  // namespace falconet::ort
