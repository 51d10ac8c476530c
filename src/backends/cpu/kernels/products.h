// The inner products for one vector type.
#pragma once

#include "backends/cpu/kernels/depthwise/tiles.h"
#include "backends/cpu/kernels/depthwise/windows.h"
#include "backends/cpu/kernels/float_gemm.h"
#include "backends/cpu/kernels/paired_gemm.h"
#include "backends/cpu/kernels/vector_products.h"
#include "backends/cpu/kernels/winograd.h"

namespace falconet::cpu {

// A tile's sums and the weights under way fill the registers of AVX-512 or AVX2. NEON takes the
// smaller tile, for less code.
template <typename L, bool Grouped = false>
using TilesOfThree = std::conditional_t<L::count == max_lanes, DepthwiseTiles<L, 3, 3, 7, Grouped>,
                                        DepthwiseTiles<L, 3, 2, 4, Grouped>>;

template <typename L>
void run_depthwise(const DepthwiseJob& job) {
  if (TilesOfThree<L>::applies(job)) return TilesOfThree<L>::run(job);
  // Only a vector of half a cache line gains: a strip would fetch each line twice.
  if constexpr (L::count == max_lanes / 2) {
    using Five = DepthwiseTiles<L, 5, 1, 7>;
    if (Five::applies(job)) return Five::run(job);
  }
  DepthwiseWindows<L>::run(job);
}

template <typename L, typename M = FloatMultiplier<L>>
constexpr ProductKernels product_kernels_over() {
  ProductKernels kernels{
      .gemm = {format_of<M>(), Gemm<M, FloatEnding<L>>::run},
      .vector_along_columns = VectorProducts<L>::along_columns,
      .vector_along_depth = VectorProducts<L>::along_depth,
      .depthwise = run_depthwise<L>,
      .winograd = {Winograd<L, 2>::kernels, Winograd<L, 4>::kernels, Winograd<L, 6>::kernels}};
  if constexpr (L::count > 4) {
    kernels.narrow_groups = DepthwiseWindows<L, true>::run;
    kernels.vector_groups = TilesOfThree<L, true>::run;
  }
  if constexpr (L::count == max_lanes) {
    kernels.paired_gemm = {format_of<PairedMultiplier<L>>(),
                           Gemm<PairedMultiplier<L>, PairedEnding<L>>::run};
  }
  return kernels;
}

}  // namespace falconet::cpu
