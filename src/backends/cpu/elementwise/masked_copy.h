// The routine for a Map that only selects between two operands, which moves bytes of any type.
#pragma once

#include "backends/cpu/routines.h"

namespace falconet::cpu {

/// Null for any other Map, and where the operands do not lie as rows of pixels.
RoutinePtr make_masked_copy(const Map& map, const StepContext& context);

}  // namespace falconet::cpu
