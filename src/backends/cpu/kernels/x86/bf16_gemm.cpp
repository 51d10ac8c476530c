// The bfloat16 GEMM kernel for AVX-512, which accumulates in float32.
#include <immintrin.h>

#include "backends/cpu/kernels/entry.h"
#include "backends/cpu/kernels/gemm/epilogue.h"
#include "backends/cpu/kernels/gemm/gemm.h"
#include "backends/cpu/kernels/gemm/pack_input.h"
#include "backends/cpu/kernels/simd/native_lanes.h"

namespace falconet::cpu::FALCONET_ISA {
namespace {

struct HalfMicrokernel : NativeLanes {
  using Input = BFloat16;
  using Weight = BFloat16;

  static constexpr InnerLoop inner_loop = InnerLoop::broadcast;
  static constexpr GemmTiles tiles = broadcast_tiles(registers);
  static constexpr Index lane_depth = 2;
  static constexpr Index step_depth = 2;
  static constexpr double cycles = 0.25;

  static __m512i load_inputs(const Input* source) {
    return _mm512_set1_epi32(load_as<int>(source));
  }
  static __m512i load_weights(const Weight* source) { return load_as<__m512i>(source); }

  static Vector multiply_add(__m512i inputs, __m512i weights, Vector sum) {
    // With the intrinsic, GCC moves each accumulator to another register and back.
    __asm__("vdpbf16ps %2, %1, %0" : "+v"(sum.raw) : "v"(inputs), "v"(weights));
    return sum;
  }

  // Without this, GCC keeps a second copy of each accumulator for the epilogue, and spills.
  static void settle(Vector& sum) { __asm__ volatile("" : "+v"(sum.raw)); }

  static void convert(const float* source, Input* target) {
    store_to(target, _mm512_cvtneps_pbh(_mm512_loadu_ps(source)));
  }
};

}  // namespace

extern constinit const KernelTable bf16_gemm_kernels = {
    entry<kernel::gemm_bf16, Gemm<HalfMicrokernel, FloatEpilogue<NativeLanes>>::run,
          gemm_format<HalfMicrokernel, pack_floats<HalfMicrokernel>>>(),
};

}  // namespace falconet::cpu::FALCONET_ISA
