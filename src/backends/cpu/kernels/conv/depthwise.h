// The choice between the tiled depthwise kernel and the general one.
#pragma once

#include "backends/cpu/kernels/conv/depthwise_general.h"
#include "backends/cpu/kernels/conv/depthwise_tiles.h"

namespace falconet::cpu {

/// A tile's accumulators and the weights in use fill the registers of AVX-512 or AVX2. NEON takes
/// the smaller tile, which is less code.
template <typename L, bool Grouped = false>
using Tiles3x3 = std::conditional_t<L::count == max_lanes, DepthwiseTiles<L, 3, 3, 7, Grouped>,
                                    DepthwiseTiles<L, 3, 2, 4, Grouped>>;

template <typename L>
void run_depthwise(const DepthwiseJob<typename L::Element>& job) {
  if (Tiles3x3<L>::applies(job)) return Tiles3x3<L>::run(job);
  // 5x5 tiles gain only with vectors of half a cache line, where the general kernel would load each
  // cache line twice.
  if constexpr (sizeof(typename L::Vector) == 32) {
    using Five = DepthwiseTiles<L, 5, 1, 7>;
    if (Five::applies(job)) return Five::run(job);
  }
  GeneralDepthwise<L>::run(job);
}

}  // namespace falconet::cpu
