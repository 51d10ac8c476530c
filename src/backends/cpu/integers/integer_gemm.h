// What the methods for integer convolutions and matrix multiplications share.
#pragma once

#include "backends/cpu/integers/requantization.h"

namespace falconet::cpu {

using IntegerGemmKernel = KernelFor<kernel::integer_gemm>;

/// Packs 8-bit weights into panels, in the type that the kernel multiplies.
void pack_integers(const Panels& panels, const HostView& weights, Index segment_taps,
                   std::byte* packed);

RoutinePtr make_integer_depthwise(const Convolution& convolution, const StepContext& context);

}  // namespace falconet::cpu
