// The integer GEMMs with weights in bytes, for AVX2 without VNNI.
#include "backends/cpu/kernels/entry.h"
#include "backends/cpu/kernels/integers/integer_gemm.h"
#include "backends/cpu/kernels/integers/matmul_variants.h"

namespace falconet::cpu::FALCONET_ISA {
namespace {

struct WideningMicrokernel : Microkernel {
  using Weight = std::int8_t;

  static constexpr GemmTiles tiles = {{{8, 0.8}, {6, 1}, {0, 0}, {0, 0}}};

  static __m256i load_weights(const Weight* source) {
    return _mm256_cvtepi8_epi16(load_as<__m128i>(source));
  }
};

struct SevenBitMicrokernel : NativeIntegers {
  using Input = Byte;
  using Weight = std::int8_t;

  static constexpr InnerLoop inner_loop = InnerLoop::broadcast;
  static constexpr GemmTiles tiles = {{{5, 0.9}, {5, 1}, {0, 0}, {0, 0}}};
  static constexpr Index lane_depth = 4;
  static constexpr Index step_depth = 4;
  static constexpr double cycles = 0.26;

  static __m256i load_inputs(const Input* source) { return broadcast(source); }
  static __m256i load_weights(const Weight* source) { return load_as<__m256i>(source); }
  static Vector multiply_add(__m256i inputs, __m256i weights, Vector sum) {
    const __m256i pairs = _mm256_maddubs_epi16(inputs, weights);
    sum += bits_as<Vector>(_mm256_madd_epi16(pairs, _mm256_set1_epi16(1)));
    __asm__("" : "+x"(sum));  // Keeps the compiler from deferring the additions, and spilling.
    return sum;
  }
};

template <typename M>
constexpr GemmFormat matmul_format = gemm_format<M, IntegerElementwise<M>::pack_input>;

template <typename M>
constexpr KernelEntry matmul_entry(KernelVariant variant) {
  return entry<kernel::integer_gemm, Gemm<M, Requantizer<M>>::run, matmul_format<M>>(variant);
}

}  // namespace

extern constinit const KernelTable avx2_matmul_kernels = {
    matmul_entry<WideningMicrokernel>(byte_weights),
    matmul_entry<SevenBitMicrokernel>(seven_bit_weights),
};

}  // namespace falconet::cpu::FALCONET_ISA
