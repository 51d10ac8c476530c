// The entries of the depthwise kernels, and the choice between the tiled and the general one.
#include "backends/cpu/kernels/conv/depthwise_general.h"
#include "backends/cpu/kernels/conv/depthwise_tiles.h"
#include "backends/cpu/kernels/entry.h"
#include "backends/cpu/kernels/simd/float_lanes.h"

namespace falconet::cpu::FALCONET_ISA {

// A tile's accumulators and the weights in use fill the registers of AVX-512 or AVX2. NEON takes
// the smaller tile, which is less code.
template <typename L, bool Grouped = false>
using Tiles3x3 = std::conditional_t<L::count == max_lanes, DepthwiseTiles<L, 3, 3, 7, Grouped>,
                                    DepthwiseTiles<L, 3, 2, 4, Grouped>>;

template <typename L>
void run_depthwise(const DepthwiseJob& job) {
  if (Tiles3x3<L>::applies(job)) return Tiles3x3<L>::run(job);
  // 5x5 tiles gain only with vectors of half a cache line, where the general kernel would load each
  // cache line twice.
  if constexpr (L::count == max_lanes / 2) {
    using Five = DepthwiseTiles<L, 5, 1, 7>;
    if (Five::applies(job)) return Five::run(job);
  }
  GeneralDepthwise<L>::run(job);
}

extern constinit const KernelTable depthwise_kernels = {
    entry<kernel::depthwise, run_depthwise<FloatLanes>, float_lane_format>(),
#if FALCONET_LANES > 4
    entry<kernel::narrow_groups, GeneralDepthwise<FloatLanes, true>::run, float_lane_format>(),
    entry<kernel::vector_groups, Tiles3x3<FloatLanes, true>::run, float_lane_format>(),
#endif
};

}  // namespace falconet::cpu::FALCONET_ISA
