// Winograd's square tiles in float32.
#include "backends/cpu/kernels/entry.h"
#include "backends/cpu/kernels/simd/float_lanes.h"
#include "backends/cpu/kernels/winograd/squares.h"

namespace falconet::cpu::FALCONET_ISA {

extern constinit const KernelTable winograd_kernels = {
    entry<kernel::winograd_weights, Winograd<FloatLanes, 2>::weights, float_lane_format>(
        {.size = 2}),
    entry<kernel::winograd_input<float>, Winograd<FloatLanes, 2>::input>({.size = 2}),
    entry<kernel::winograd_output<float>, Winograd<FloatLanes, 2>::output>({.size = 2}),
    entry<kernel::winograd_direct<float>, Winograd<FloatLanes, 2>::direct>({.size = 2}),
    entry<kernel::winograd_weights, Winograd<FloatLanes, 4>::weights, float_lane_format>(
        {.size = 4}),
    entry<kernel::winograd_input<float>, Winograd<FloatLanes, 4>::input>({.size = 4}),
    entry<kernel::winograd_output<float>, Winograd<FloatLanes, 4>::output>({.size = 4}),
    entry<kernel::winograd_direct<float>, Winograd<FloatLanes, 4>::direct>({.size = 4}),
    entry<kernel::winograd_weights, Winograd<FloatLanes, 6>::weights, float_lane_format>(
        {.size = 6}),
    entry<kernel::winograd_input<float>, Winograd<FloatLanes, 6>::input>({.size = 6}),
    entry<kernel::winograd_output<float>, Winograd<FloatLanes, 6>::output>({.size = 6}),
    entry<kernel::winograd_direct<float>, Winograd<FloatLanes, 6>::direct>({.size = 6}),
};

}  // namespace falconet::cpu::FALCONET_ISA
