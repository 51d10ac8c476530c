// A vector of eight float16 numbers, and the instruction that multiplies it by one lane of another.
#pragma once

#include <arm_neon.h>

#include "backends/cpu/kernels/arm/by_lane_loop.h"

namespace falconet::cpu::FALCONET_ISA {

/// Has those members of PortableLanes that convolutions and pools use.
struct HalfLanes {
  using Element = Float16;
  using Vector = float16x8_t;

  static constexpr Index count = 8;
  static constexpr int registers = 32;

  static Vector splat(float value) { return vdupq_n_f16(static_cast<float16_t>(value)); }
  static Vector splat(Float16 value) { return vreinterpretq_f16_u16(vdupq_n_u16(value.bits)); }
  static Vector load(const Float16* source) {
    return vreinterpretq_f16_u16(vld1q_u16(&source->bits));
  }
  static void store(Vector value, Float16* target) {
    vst1q_u16(&target->bits, vreinterpretq_u16_f16(value));
  }

  // Both take pieces of four, two and one. Loading starts with the last.
  FALCONET_INLINE static Vector load_first(const Float16* source, Index lanes) {
    std::uint64_t rest = (lanes & 1) != 0 ? source[lanes - 1].bits : 0;
    if ((lanes & 2) != 0) rest = rest << 32U | load_as<std::uint32_t>(source + (lanes & 4));
    return vreinterpretq_f16_u64((lanes & 4) != 0 ? uint64x2_t{load_as<std::uint64_t>(source), rest}
                                                  : uint64x2_t{rest, 0});
  }

  FALCONET_INLINE static void store_first(Vector value, Float16* target, Index lanes) {
    if ((lanes & 4) != 0) {
      store_to(target, vget_low_f16(value));
      value = vextq_f16(value, value, 4);
      target += 4;
    }
    if ((lanes & 2) != 0) {
      store_to(target, vgetq_lane_u32(vreinterpretq_u32_f16(value), 0));
      value = vextq_f16(value, value, 2);
      target += 2;
    }
    if ((lanes & 1) != 0) target->bits = vgetq_lane_u16(vreinterpretq_u16_f16(value), 0);
  }

  static void hold(Vector& /*value*/) {}

  static Vector add(Vector a, Vector b) { return vaddq_f16(a, b); }
  static Vector subtract(Vector a, Vector b) { return vsubq_f16(a, b); }
  static Vector multiply(Vector a, Vector b) { return vmulq_f16(a, b); }
  static Vector multiply_add(Vector a, Vector b, Vector sum) { return vfmaq_f16(sum, a, b); }
  static Vector absolute(Vector value) { return vabsq_f16(value); }

  /// These three give NaN if any argument is.
  static Vector at_least(Vector value, Vector bound) { return vmaxq_f16(value, bound); }
  static Vector at_most(Vector value, Vector bound) { return vminq_f16(value, bound); }
  static float largest_lane(Vector value) { return vmaxvq_f16(value); }
};

/// What the two float16 microkernels share: `fmla` by element, for ByLaneLoop.
struct HalfProducts {
  using Input = Float16;
  using Weight = Float16;

  static constexpr InnerLoop inner_loop = InnerLoop::custom;
  static constexpr Index lane_depth = 1;
  static constexpr int step_lanes = 4;
  static constexpr int vector_bytes = 16;
  static constexpr bool can_split_loads = true;
  /// A sum is kept in one float16 for this many products. Longer runs lose more to rounding, and
  /// shorter ones spend more time on adding up the runs.
  static constexpr Index run_depth = 128;

  template <int Lane>
  FALCONET_INLINE static float16x8_t multiply_add(uint32x2_t inputs, uint64x2_t weights,
                                                  float16x8_t sum) {
    __asm__ volatile("fmla %0.8h, %1.8h, %2.h[%3]"
                     : "+w"(sum)
                     : "w"(weights), "x"(in_low_register(inputs)), "i"(Lane));
    return sum;
  }

  template <int Lane>
  FALCONET_INLINE static float16x8_t multiply_add(float16_t input, uint64x2_t weights,
                                                  float16x8_t sum) {
    return vfmaq_n_f16(sum, vreinterpretq_f16_u64(weights), input);
  }

  static void convert(const float* source, Input* target) {
    store_to(target, vcvt_f16_f32(vld1q_f32(source)));
  }
};

}  // namespace falconet::cpu::FALCONET_ISA
