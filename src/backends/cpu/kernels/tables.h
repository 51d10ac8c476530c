// The kernel tables that this processor can run.
#pragma once

#include <vector>

#include "backends/cpu/kernels/kernels.h"

namespace falconet::cpu {

/// Worst first. The first is always the portable one.
std::vector<Kernels> runnable_kernels();

}  // namespace falconet::cpu
