// Activations in float16, which spare a layer's results the trip through float32.
#include "backends/cpu/kernels/arm/half_lanes.h"
#include "backends/cpu/kernels/entry.h"

namespace falconet::cpu::FALCONET_ISA {
namespace {

// e^-|x| as 2^n * e^t, where a cubic gives e^t for |t| <= ln(2) / 2. What would be
// subnormal is zero.
FALCONET_INLINE inline float16x8_t falling_exponential(float16x8_t x) {
  using H = HalfLanes;
  const float16x8_t distance = vabsq_f16(x);
  // Adding this rounds to a whole number, and leaves its biased exponent in the lowest bits.
  const float16x8_t rounder = H::splat(0x1.8p10F + 15);
  const float16x8_t rounded = vfmaq_f16(rounder, distance, H::splat(-1.4426950F));
  const float16x8_t power = vreinterpretq_f16_u16(vshlq_n_u16(vreinterpretq_u16_f16(rounded), 10));
  const float16x8_t n = vsubq_f16(rounded, rounder);
  // ln(2) in two parts. This is -t.
  const float16x8_t rest =
      vfmaq_f16(vfmaq_f16(distance, n, H::splat(0.693359375F)), n, H::splat(-2.1219e-4F));
  const float16x8_t bend = vfmaq_f16(H::splat(0.5045F), rest, H::splat(-0.1675F));
  const float16x8_t slope = vfmaq_f16(H::splat(-1), rest, bend);
  const float16x8_t result = vfmaq_f16(power, vmulq_f16(power, rest), slope);
  return vreinterpretq_f16_u16(
      vbicq_u16(vreinterpretq_u16_f16(result), vcgtq_f16(distance, H::splat(9.7F))));
}

FALCONET_INLINE inline float16x8_t half_sigmoid(float16x8_t x) {
  const float16x8_t one = HalfLanes::splat(1);
  const float16x8_t e = falling_exponential(x);
  return vdivq_f16(vbslq_f16(vcltzq_f16(x), e, one), vaddq_f16(e, one));
}

FALCONET_INLINE inline float16x8_t half_silu(float16x8_t x) {
  return vmulq_f16(x, half_sigmoid(x));
}

FALCONET_INLINE inline float16x8_t half_hard_swish(float16x8_t x) {
  using H = HalfLanes;
  const float16x8_t gate = vmulq_f16(vaddq_f16(x, H::splat(3)), H::splat(1.0F / 6));
  return vmulq_f16(x, H::at_most(H::at_least(gate, H::splat(0)), H::splat(1)));
}

template <float16x8_t (*Activation)(float16x8_t)>
void activate(Matrix<Float16> values, Block block) {
  if (values.stride == block.columns) block = {1, block.rows * block.columns};
  for (Index row = 0; row < block.rows; ++row, values.data += values.stride) {
    for_each_vector_group<HalfLanes>(
        block.columns, [&](Index column, auto vectors, auto access) FALCONET_INLINE {
          constexpr int count = vectors;
          Float16* first = values.data + column;
          float16x8_t results[count];
          FALCONET_UNROLL
          for (int v = 0; v < count; ++v)
            results[v] = Activation(access.load(first + v * HalfLanes::count));
          FALCONET_UNROLL
          for (int v = 0; v < count; ++v) access.store(results[v], first + v * HalfLanes::count);
        });
  }
}

}  // namespace

extern constinit const KernelTable fp16_activations_kernels = {
    entry<kernel::activate_halves, activate<half_sigmoid>>({.op = Op::sigmoid}),
    entry<kernel::activate_halves, activate<half_silu>>({.op = Op::silu}),
    entry<kernel::activate_halves, activate<half_hard_swish>>({.op = Op::hard_swish}),
};

}  // namespace falconet::cpu::FALCONET_ISA
