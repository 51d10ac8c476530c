// The vector type of the GEMM, depthwise and Winograd kernels in this instruction set.
#pragma once

#include "backends/cpu/kernels/gemm/kernels.h"

#ifdef FALCONET_PORTABLE
#include "backends/cpu/kernels/simd/portable_lanes.h"
#else
#include "backends/cpu/kernels/simd/native_lanes.h"
#endif

namespace falconet::cpu::FALCONET_ISA {

#ifdef FALCONET_PORTABLE
// Highway's own portable target may be a single lane. The compiler's vectors do better.
using FloatLanes = PortableLanes<FALCONET_LANES, FALCONET_REGISTERS>;
#else
using FloatLanes = NativeLanes;
#endif

inline constexpr LaneFormat float_lane_format = {FloatLanes::count};

}  // namespace falconet::cpu::FALCONET_ISA
