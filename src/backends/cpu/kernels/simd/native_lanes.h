// The float vector of the instruction set that is being compiled, as a thin layer over Highway.
#pragma once

#include <hwy/highway.h>

#include <cstring>

#include "backends/cpu/kernels/simd/loops.h"

#if HWY_ARCH_WASM
#include "backends/cpu/kernels/simd/wasm_floats.h"
#endif

namespace falconet::cpu::FALCONET_ISA {

namespace hn = hwy::HWY_NAMESPACE;

using Tag = hn::ScalableTag<float>;
using Vector = hn::Vec<Tag>;

inline constexpr Tag tag;
inline constexpr Index lanes = hn::MaxLanes(tag);

#ifndef FALCONET_PORTABLE
static_assert(lanes == FALCONET_LANES, "Highway chose another target than the build meant");
#endif

/// Stores fewer lanes than a vector has, as a half, a quarter and so on. AVX2's masked store takes
/// some 40 cycles on AMD.
template <typename Whole>
HWY_INLINE void store_pieces(Whole /*tag*/, [[maybe_unused]] hn::Vec<Whole> value,
                             [[maybe_unused]] float* target, [[maybe_unused]] Index count) {
#if HWY_TARGET != HWY_SCALAR
  constexpr Index half = hn::MaxLanes(Whole()) / 2;
  if constexpr (half > 0) {
    const hn::Half<Whole> part;
    auto rest = hn::LowerHalf(part, value);
    if ((count & half) != 0) {
      hn::StoreU(rest, part, target);
      rest = hn::UpperHalf(part, value);
      target += half;
    }
    store_pieces(part, rest, target, count);
  }
#endif
}

/// Has the members of PortableLanes.
struct NativeLanes {
  using Element = float;
  using Vector = FALCONET_ISA::Vector;

  static constexpr Index count = lanes;
  static constexpr int registers = FALCONET_REGISTERS;
  /// Whether `at_least` and `at_most` give NaN for a bound that is, as they do for such a value.
#if HWY_ARCH_ARM && !defined(FALCONET_PORTABLE)
  static constexpr bool bounds_pass_nan = true;
#else
  static constexpr bool bounds_pass_nan = false;
#endif

  static Vector splat(float value) { return hn::Set(tag, value); }
  static Vector load(const float* source) { return hn::LoadU(tag, source); }
  static void store(Vector value, float* target) { hn::StoreU(value, tag, target); }

  static Vector load_first(const float* source, Index first) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
    return hn::MaskedLoad(hn::FirstN(tag, static_cast<std::size_t>(first)), tag, source);
#else
    // Highway's masked forms touch the whole vector here, which faults at the end of a page.
    float values[lanes] = {};
    FALCONET_UNROLL
    for (Index lane = 0; lane < lanes; ++lane) {
      if (lane < first) std::memcpy(values + lane, source + lane, sizeof(float));
    }
    return load(values);
#endif
  }

  static void store_first(Vector value, float* target, Index first) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
    hn::BlendedStore(value, hn::FirstN(tag, static_cast<std::size_t>(first)), tag, target);
#else
    store_pieces(tag, value, target, first);
#endif
  }

  /// Keeps x86's compilers from loading a value again in each instruction that uses it.
  static void hold([[maybe_unused]] Vector& value) {
#if HWY_ARCH_X86 && !defined(FALCONET_PORTABLE)
    __asm__("" : "+v"(value.raw));
#endif
  }

  static Vector add(Vector a, Vector b) { return hn::Add(a, b); }
  static Vector subtract(Vector a, Vector b) { return hn::Sub(a, b); }
  static Vector multiply(Vector a, Vector b) { return hn::Mul(a, b); }
  static Vector multiply_add(Vector a, Vector b, Vector sum) {
#if HWY_ARCH_WASM
    return Vector{wasm::multiply_add(a.raw, b.raw, sum.raw)};
#else
    return hn::MulAdd(a, b, sum);
#endif
  }
  static float sum_of_lanes(Vector value) { return hn::GetLane(hn::SumOfLanes(tag, value)); }

#if FALCONET_LANES == 16 && !defined(FALCONET_PORTABLE)
  // For the paired GEMM, which only these vectors have.
  static Vector splat_pair(const float* source) {
    double pair = 0;
    std::memcpy(&pair, source, sizeof(pair));
    return hn::BitCast(tag, hn::Set(hn::Repartition<double, Tag>(), pair));
  }

  static Vector splat_even(float value) {
    return Vector{_mm512_maskz_mov_ps(0x5555, splat(value).raw)};
  }
#endif

#ifndef FALCONET_PORTABLE  // Highway's scalar target has no pairs.
  static Vector add_pairs(Vector low, Vector high) {
    return hn::Add(hn::ConcatEven(tag, high, low), hn::ConcatOdd(tag, high, low));
  }
#endif

  static Vector rotate_groups(Vector value, Index size) {
    const hn::RebindToSigned<Tag> numbers;
    const auto within = hn::Set(numbers, static_cast<std::int32_t>(size - 1));
    const auto next =
        hn::Or(hn::AndNot(within, hn::Iota(numbers, 0)), hn::And(within, hn::Iota(numbers, 1)));
    return hn::TableLookupLanes(value, hn::IndicesFromVec(tag, next));
  }

#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
  // These instructions give their second argument when either is NaN.
  static Vector at_least(Vector value, Vector bound) { return hn::Max(bound, value); }
  static Vector at_most(Vector value, Vector bound) { return hn::Min(bound, value); }
#elif HWY_ARCH_ARM && !defined(FALCONET_PORTABLE)
  // Highway's Max and Min drop a NaN here.
  static Vector at_least(Vector value, Vector bound) {
    return Vector(vmaxq_f32(value.raw, bound.raw));
  }
  static Vector at_most(Vector value, Vector bound) {
    return Vector(vminq_f32(value.raw, bound.raw));
  }
#else
  static Vector at_least(Vector value, Vector bound) {
    return hn::IfThenElse(hn::Lt(value, bound), bound, value);
  }
  static Vector at_most(Vector value, Vector bound) {
    return hn::IfThenElse(hn::Lt(bound, value), bound, value);
  }
#endif
};

}  // namespace falconet::cpu::FALCONET_ISA
