// AVX-512's tiles and tails, in code that runs on any processor.
#pragma once

#include "backends/cpu/kernels/kernels.h"

namespace falconet::testing {

extern const cpu::ProductKernels sixteen_lane_products;

}  // namespace falconet::testing
