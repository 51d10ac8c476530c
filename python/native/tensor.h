// Python's arrays as tensors, without copies.
#pragma once

#include <cstdint>
#include <vector>

#include "bindings.h"
#include "falconet/tensor.h"

namespace falconet::python {

using Integers = std::vector<std::int64_t>;

/// A tensor that shares the memory of a Tensor or of any array. None gives a null one. `role` names
/// the object in errors. One that is only read may be copied, if it cannot be shared.
Tensor borrow(nb::handle object, const char* role, bool writes = false);

}  // namespace falconet::python
