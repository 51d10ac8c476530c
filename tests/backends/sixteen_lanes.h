// AVX-512's tiles and tails, in code that runs on any processor.
#pragma once

#include "backends/cpu/kernels/integers/kernels.h"

namespace falconet::testing {

extern const cpu::ProductKernels sixteen_lane_products;
extern const cpu::IntegerKernels sixteen_lane_integers;  ///< As with VNNI.

}  // namespace falconet::testing
