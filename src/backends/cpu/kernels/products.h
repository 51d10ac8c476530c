// The inner products for one vector type.
#pragma once

#include "backends/cpu/kernels/depthwise.h"
#include "backends/cpu/kernels/gemm.h"
#include "backends/cpu/kernels/winograd.h"

namespace falconet::cpu {

template <typename L>
constexpr ProductKernels product_kernels_over() {
  return {.lanes = L::count,
          .tiles = Gemm<L>::tiles,
          .gemm = Gemm<L>::run,
          .depthwise = Depthwise<L>::run,
          .winograd = {Winograd<L, 2>::kernels, Winograd<L, 4>::kernels, Winograd<L, 6>::kernels}};
}

}  // namespace falconet::cpu
