// Products of 16-bit floats on AArch64: bfloat16 or float16, whichever this is compiled for.
#include <arm_neon.h>

#include "backends/cpu/kernels/float_gemm.h"
#include "backends/cpu/kernels/portable_lanes.h"
#include "backends/cpu/kernels/staging.h"

namespace falconet::cpu::FALCONET_ISA {
namespace {

struct ArmLanes : PortableLanes<4, 32> {
  static Vector at_least(Vector value, Vector bound) { return vmaxq_f32(value, bound); }
  static Vector at_most(Vector value, Vector bound) { return vminq_f32(value, bound); }
};

#ifdef __ARM_FEATURE_BF16_VECTOR_ARITHMETIC

struct HalfMultiplier : ArmLanes {
  using Input = BFloat16;
  using Weight = BFloat16;

  static constexpr Multiplying method = Multiplying::by_matrices;
  static constexpr GemmTiles tiles = matrix_tiles;
  static constexpr Index lane_depth = 4;
  static constexpr Index step_depth = 4;
  static constexpr double cycles = 0.17;

  static uint16x8_t load_inputs(const Input* first, const Input* second) {
    return vcombine_u16(load_as<uint16x4_t>(first), load_as<uint16x4_t>(second));
  }
  static uint16x8_t load_weights(const Weight* source) { return load_as<uint16x8_t>(source); }
  static Vector multiply_add(uint16x8_t inputs, uint16x8_t weights, Vector sum) {
    return vbfmmlaq_f32(sum, vreinterpretq_bf16_u16(inputs), vreinterpretq_bf16_u16(weights));
  }
  static void convert(const float* source, Input* target) {
    store_to(target, vcvt_bf16_f32(vld1q_f32(source)));
  }
};

#else

// These processors multiply float16 only into float16 sums. Those are added to the tile's float32
// sums after each run of depth, and a run that overflows is done again in float32.
struct HalfMultiplier : ArmLanes {
  using Input = Float16;
  using Weight = Float16;

  static constexpr Multiplying method = Multiplying::by_runs;
  static constexpr GemmTiles tiles = {{{8, 0.35}, {8, 0.8}, {8, 0.7}, {8, 1}}};
  static constexpr Index lane_depth = 1;
  static constexpr Index step_depth = 4;
  static constexpr double cycles = 0.27;
  // Longer runs round more, and shorter ones spend more time on widening.
  static constexpr Index run_depth = 128;

  static void convert(const float* source, Input* target) {
    store_to(target, vcvt_f16_f32(vld1q_f32(source)));
  }

  template <int Rows, int Vectors>
  FALCONET_INLINE static void add_run(const Input* const (&rows)[Rows], Range depth,
                                      const Weight* weights, Vector (&sums)[Rows][Vectors]) {
    constexpr int pairs = (Vectors + 1) / 2;
    float16x8_t run[Rows][pairs] = {};
    sum_in_halves<Rows, Vectors>(rows, depth, weights, run);

    float16x8_t nan_if_infinite[pairs] = {};
    FALCONET_UNROLL
    for (int row = 0; row < Rows; ++row) {
      FALCONET_UNROLL
      for (int pair = 0; pair < pairs; ++pair) {
        nan_if_infinite[pair] = vfmaq_f16(nan_if_infinite[pair], run[row][pair], float16x8_t{});
      }
    }
    const float16x8_t all = vaddq_f16(nan_if_infinite[0], nan_if_infinite[pairs - 1]);
    if (__builtin_expect(vmaxvq_u16(vreinterpretq_u16_f16(vabsq_f16(all))) != 0, 0)) {
      for (int row = 0; row < Rows; ++row)
        add_in_floats(rows[row], depth, weights, sums[row], Vectors);
      return;
    }
    FALCONET_UNROLL
    for (int row = 0; row < Rows; ++row) {
      FALCONET_UNROLL
      for (int v = 0; v < Vectors; ++v) {
        const float16x8_t both = run[row][v / 2];
        sums[row][v] += v % 2 == 0 ? vcvt_f32_f16(vget_low_f16(both)) : vcvt_high_f32_f16(both);
      }
    }
  }

 private:
  // As an intrinsic, GCC takes each input through a general register.
  template <int Lane>
  FALCONET_INLINE static float16x8_t multiply_add(float16x4_t inputs, float16x8_t weights,
                                                  float16x8_t sum) {
    __asm__("fmla %0.8h, %1.8h, %2.h[%3]" : "+w"(sum) : "w"(weights), "x"(inputs), "i"(Lane));
    return sum;
  }

  template <int Rows, int Vectors, int Pairs>
  FALCONET_INLINE static void sum_in_halves(const Input* const (&rows)[Rows], Range depth,
                                            const Weight* weights,
                                            float16x8_t (&run)[Rows][Pairs]) {
    for (Index k = depth.begin; k != depth.end; k += step_depth) {
      float16x4_t inputs[Rows];
      FALCONET_UNROLL
      for (int row = 0; row < Rows; ++row) inputs[row] = load_as<float16x4_t>(rows[row] + k);
      unroll<step_depth>([&](auto lane) FALCONET_INLINE {
        constexpr int number = lane;
        FALCONET_UNROLL
        for (int pair = 0; pair < Pairs; ++pair) {
          const Weight* source = weights + (number * Vectors + 2 * pair) * count;
          const float16x8_t some = 2 * pair + 1 < Vectors
                                       ? load_as<float16x8_t>(source)
                                       : vcombine_f16(load_as<float16x4_t>(source), float16x4_t{});
          FALCONET_UNROLL
          for (int row = 0; row < Rows; ++row) {
            run[row][pair] = multiply_add<number>(inputs[row], some, run[row][pair]);
          }
        }
      });
      weights += step_depth * Vectors * count;
    }
  }

  __attribute__((noinline)) static void add_in_floats(const Input* inputs, Range depth,
                                                      const Weight* weights, Vector* sums,
                                                      int vectors) {
    for (Index k = depth.begin; k < depth.end; ++k) {
      const Vector input = vcvt_f32_f16(vreinterpret_f16_u16(vdup_n_u16(inputs[k].bits)));
      for (int v = 0; v < vectors; ++v, weights += count) {
        sums[v] = vfmaq_f32(sums[v], input, vcvt_f32_f16(load_as<float16x4_t>(weights)));
      }
    }
  }
};

#endif

}  // namespace

extern constinit const GemmKernel half_gemm = {
    format_of<HalfMultiplier>(stage_floats<HalfMultiplier>),
    Gemm<HalfMultiplier, FloatEnding<ArmLanes>>::run};

}  // namespace falconet::cpu::FALCONET_ISA
