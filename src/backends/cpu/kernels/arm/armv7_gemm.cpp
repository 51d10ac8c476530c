// The float32 GEMM kernel for 32-bit NEON. Its multiply-add by a lane rounds the product.
#include "backends/cpu/kernels/arm/armv7_loop.h"
#include "backends/cpu/kernels/entry.h"
#include "backends/cpu/kernels/gemm/epilogue.h"
#include "backends/cpu/kernels/gemm/gemm.h"
#include "backends/cpu/kernels/simd/native_lanes.h"

namespace falconet::cpu::FALCONET_ISA {
namespace {

struct Armv7Floats : FloatMicrokernel<NativeLanes> {
  static constexpr InnerLoop inner_loop = InnerLoop::custom;
  static constexpr GemmTiles tiles = armv7_tiles;
  // For a single row, each accumulator also takes a general register, and those run out first.
  static constexpr int registers = 10;

  template <int Rows, int Vectors>
  using Loop = Armv7Loop<Armv7Floats, Rows, Vectors>;

  static Vector multiply_add(Vector inputs, Vector weights, Vector sum) {
    return Vector(vmlaq_f32(sum.raw, inputs.raw, weights.raw));
  }

  template <int Lane>
  FALCONET_INLINE static Vector multiply_add(uint32x2_t inputs, Vector weights, Vector sum) {
    __asm__ volatile("vmla.f32 %q0, %q1, %P2[%c3]"
                     : "+w"(sum.raw)
                     : "w"(weights.raw), "t"(inputs), "i"(Lane));
    return sum;
  }
};

}  // namespace

extern constinit const KernelTable armv7_gemm_kernels = {
    entry<kernel::gemm<float>, Gemm<Armv7Floats, FloatEpilogue<NativeLanes>>::run,
          gemm_format<Armv7Floats>>(),
};

}  // namespace falconet::cpu::FALCONET_ISA
