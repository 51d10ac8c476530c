// A Gather from an embedding table that the model's last matmul holds as its weights.
#pragma once

#include "backends/cpu/routines.h"

namespace falconet::cpu {

/// Null unless the table is tied.
RoutinePtr make_tied_gather(const StepContext& context);

}  // namespace falconet::cpu
