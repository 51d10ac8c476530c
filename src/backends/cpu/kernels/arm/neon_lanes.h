// A vector of four floats, for the epilogues of the 16-bit GEMM kernels.
#pragma once

#include <arm_neon.h>

#include "backends/cpu/kernels/simd/portable_lanes.h"

namespace falconet::cpu::FALCONET_ISA {

struct NeonLanes : PortableLanes<4, 32> {
  static Vector at_least(Vector value, Vector bound) { return vmaxq_f32(value, bound); }
  static Vector at_most(Vector value, Vector bound) { return vminq_f32(value, bound); }
};

}  // namespace falconet::cpu::FALCONET_ISA
