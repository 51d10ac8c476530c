// The depthwise kernels for float32.
#include "backends/cpu/kernels/conv/depthwise.h"

#include "backends/cpu/kernels/entry.h"
#include "backends/cpu/kernels/simd/float_lanes.h"

namespace falconet::cpu::FALCONET_ISA {

extern constinit const KernelTable depthwise_kernels = {
    entry<kernel::depthwise<float>, run_depthwise<FloatLanes>, float_lane_format>(),
#if FALCONET_LANES > 4
    entry<kernel::narrow_groups<float>, GeneralDepthwise<FloatLanes, true>::run,
          float_lane_format>(),
    entry<kernel::vector_groups<float>, Tiles3x3<FloatLanes, true>::run, float_lane_format>(),
#endif
};

}  // namespace falconet::cpu::FALCONET_ISA
