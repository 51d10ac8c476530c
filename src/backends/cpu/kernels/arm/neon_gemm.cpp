// The float32 GEMM kernels for AArch64, which multiply by one lane of a vector of inputs.
#include "backends/cpu/kernels/arm/by_lane_loop.h"
#include "backends/cpu/kernels/arm/tunings.h"
#include "backends/cpu/kernels/entry.h"
#include "backends/cpu/kernels/gemm/epilogue.h"
#include "backends/cpu/kernels/gemm/gemm.h"
#include "backends/cpu/kernels/simd/native_lanes.h"

namespace falconet::cpu::FALCONET_ISA {

template <typename L>
struct NeonMicrokernel : FloatMicrokernel<L> {
  using FloatMicrokernel<L>::multiply_add;

  static constexpr InnerLoop inner_loop = InnerLoop::custom;
  static constexpr GemmTiles tiles = by_lane_tiles;
  static constexpr int step_lanes = 4;
  static constexpr int vector_bytes = 16;
  static constexpr bool can_split_loads = true;

  template <int Rows, int Vectors>
  using Loop = ByLaneLoop<NeonMicrokernel, Rows, Vectors>;

  template <int Lane, typename Inputs>
  FALCONET_INLINE static typename L::Vector multiply_add(Inputs inputs, uint64x2_t weights,
                                                         typename L::Vector sum) {
    __asm__ volatile("fmla %0.4s, %1.4s, %2.s[%3]"
                     : "+w"(sum.raw)
                     : "w"(weights), "w"(inputs), "i"(Lane));
    return sum;
  }
};

using NeonGemm = Gemm<NeonMicrokernel<NativeLanes>, FloatEpilogue<NativeLanes>>;

constexpr GemmFormat neon_format = gemm_format<NeonMicrokernel<NativeLanes>>;

// Panels of two vectors need the fewest loads for each multiply-add.
constexpr GemmFormat narrow_panels = [] {
  GemmFormat format = neon_format;
  format.tiles = {format.tiles[0], format.tiles[1]};
  return format;
}();

extern constinit const KernelTable neon_gemm_kernels = {
    entry<kernel::gemm<float>, NeonGemm::run, neon_format>(),
    tuned_for(cortex_a53, entry<kernel::gemm<float>, NeonGemm::run, narrow_panels>()),
    tuned_for(cortex_a55, entry<kernel::gemm<float>, with_split_loads<NeonGemm>, neon_format>()),
};

}  // namespace falconet::cpu::FALCONET_ISA
