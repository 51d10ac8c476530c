// The bfloat16 GEMM kernel for AArch64, which accumulates in float32.
#include "backends/cpu/kernels/arm/mmla_loop.h"
#include "backends/cpu/kernels/arm/neon_lanes.h"
#include "backends/cpu/kernels/entry.h"
#include "backends/cpu/kernels/gemm/epilogue.h"
#include "backends/cpu/kernels/gemm/gemm.h"
#include "backends/cpu/kernels/gemm/pack_input.h"

namespace falconet::cpu::FALCONET_ISA {
namespace {

struct HalfMicrokernel : NeonLanes {
  using Input = BFloat16;
  using Weight = BFloat16;

  static constexpr InnerLoop inner_loop = InnerLoop::custom;
  static constexpr GemmTiles tiles = mmla_tiles;
  static constexpr Index lane_depth = 4;
  static constexpr Index step_depth = 4;
  static constexpr double cycles = 0.17;

  template <int Rows, int Vectors>
  using Loop = MmlaLoop<HalfMicrokernel, Rows, Vectors>;

  FALCONET_INLINE static Vector multiply_add(uint8x16_t inputs, uint8x16_t weights, Vector sum) {
    __asm__ volatile("bfmmla %0.4s, %1.8h, %2.8h" : "+w"(sum) : "w"(inputs), "w"(weights));
    return sum;
  }
  static void convert(const float* source, Input* target) {
    store_to(target, vcvt_bf16_f32(vld1q_f32(source)));
  }
};

}  // namespace

extern constinit const KernelTable bfmmla_gemm_kernels = {
    entry<kernel::gemm_bf16, Gemm<HalfMicrokernel, FloatEpilogue<NeonLanes>>::run,
          gemm_format<HalfMicrokernel, pack_floats<HalfMicrokernel>>>(),
};

}  // namespace falconet::cpu::FALCONET_ISA
