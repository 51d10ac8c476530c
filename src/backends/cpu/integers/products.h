// The ways to run a product whose weights stay integers.
#pragma once

#include "backends/cpu/products/convolution.h"

namespace falconet::cpu {

/// Takes Winograd's method where that is exact and faster.
RoutinePtr make_integer_product(const Convolution& convolution, const StepContext& context);
RoutinePtr make_integer_depthwise(const Convolution& convolution, const StepContext& context);

/// For a BlockMatMul.
RoutinePtr make_block_product(const Convolution& product, const StepContext& context);

}  // namespace falconet::cpu
