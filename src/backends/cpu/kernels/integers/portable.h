// The integer microkernel for any processor, which spells out what the others must do.
//
// With sixteen lanes, the tests run AVX-512 VNNI's register tiles and tails on any machine.
#pragma once

#include "backends/cpu/kernels/integers/block_microkernel.h"
#include "core/element.h"

namespace falconet::cpu::FALCONET_ISA {

template <int Count>
struct PortableIntegers : IntegerVectors<Count> {
  using Vector = typename IntegerVectors<Count>::Vector;
  using Floats = typename IntegerVectors<Count>::Floats;
  using Int16s = typename IntegerVectors<Count>::Int16s;
  using Bytes = typename IntegerVectors<Count>::Bytes;

  /// Zero-extends a byte into each lane.
  static Vector widen(const Byte* source) { return widened<Vector, Count>(source); }
  static Int16s widen_to_int16(const Byte* source) { return widened<Int16s, 2 * Count>(source); }
  static Vector widen_uint16(const void* source) {
    return widened<Vector, Count>(static_cast<const std::uint16_t*>(source));
  }
  static Floats load_float16(const void* source) {
    Floats floats{};
    for (int lane = 0; lane < Count; ++lane) {
      floats[lane] = to_float(static_cast<const Float16*>(source)[lane]);
    }
    return floats;
  }

  /// It is fused where the processor has an instruction for that.
  static Floats fused_multiply_add(Floats a, Floats b, Floats sum) { return a * b + sum; }

  /// Quantizes four vectors to bytes, in order. They hold values that are already divided by the
  /// scale.
  __attribute__((noinline)) static Bytes narrow(const Floats (&steps)[4],
                                                const OutputRange& range) {
    constexpr float rounder = 0x1.8p23F;  // Adding it leaves no bits for a fraction.
    const auto zero_point = static_cast<float>(range.zero_points & 0xFFU);
    const Floats least = static_cast<float>(range.lowest & 0xFFU) - zero_point - Floats{};
    const Floats most = range.most_steps - Floats{};
    Bytes bytes;
    for (int part = 0; part < 4; ++part) {
      const Floats raised = steps[part] > least ? steps[part] : least;
      const Floats whole = (raised < most ? raised : most) + rounder + zero_point;
      const auto bits = bits_as<Vector>(whole);
      for (int lane = 0; lane < Count; ++lane) {
        bytes[part * Count + lane] = static_cast<Byte>(bits[lane]);
      }
    }
    return bytes;
  }

  static Bytes look_up(Bytes bytes, const Byte* table) {
    for (int i = 0; i < 4 * Count; ++i) bytes[i] = table[bytes[i]];
    return bytes;
  }

 private:
  template <typename Wide, int Lanes, typename Narrow>
  static Wide widened(const Narrow* source) {
    Wide wide{};
    for (int lane = 0; lane < Lanes; ++lane) wide[lane] = source[lane];
    return wide;
  }
};

/// A lane of 32 bits holds as many inputs as fit.
template <int Count, int Registers, typename InputType, typename WeightType>
struct PortableMicrokernel : PortableIntegers<Count> {
  using Vector = typename IntegerVectors<Count>::Vector;
  using Input = InputType;
  using Weight = WeightType;

  static constexpr int registers = Registers;
  static constexpr InnerLoop inner_loop = InnerLoop::broadcast;
  // Sixteen registers leave little room beside the fields of each lane.
  static constexpr GemmTiles tiles = Registers > 16 ? broadcast_tiles(Registers)
                                                    : GemmTiles{{{4, 0.8}, {3, 1}, {0, 0}, {0, 0}}};
  static constexpr Index lane_depth = 4 / sizeof(Input);
  static constexpr Index step_depth = lane_depth;
  static constexpr Index lane_taps = lane_depth;
  static constexpr double cycles = 2;

  static Vector load_inputs(const Input* source) {
    return Vector{} + load_as<std::uint32_t>(source);
  }
  static Vector load_weights(const Weight* source) { return load_as<Vector>(source); }

  static Vector multiply_add(Vector inputs, Vector weights, Vector sum) {
    FALCONET_UNROLL
    for (int number = 0; number < lane_depth; ++number) {
      sum += field<Input>(inputs, number) * field<Weight>(weights, number);
    }
    return sum;
  }

  /// For depthwise convolutions, where each lane has inputs of its own.
  static Vector multiply_lanes(const Input* inputs, Vector weights, Vector sum) {
    return multiply_add(load_as<Vector>(inputs), weights, sum);
  }

  /// Sixteen channels of each line, as [channel][line].
  static void interleave(const SixteenBytes (&lines)[lane_taps], Input* target) {
    for (int channel = 0; channel < 16; ++channel) {
      for (const SixteenBytes& line : lines) *target++ = line[channel];
    }
  }

 private:
  template <typename T>
  FALCONET_INLINE static Vector field(Vector lanes, int number) {
    using Integers = typename IntegerVectors<Count>::Integers;
    constexpr int bits = 8 * sizeof(T);
    const Vector top = lanes << (32 - bits * (number + 1));
    return std::is_signed_v<T> ? bits_as<Vector>(bits_as<Integers>(top) >> (32 - bits))
                               : top >> (32 - bits);
  }
};

// Sixteen lanes have the types of AVX-512 VNNI.
using Microkernel =
    std::conditional_t<FALCONET_LANES == 16, PortableMicrokernel<16, 32, Byte, std::int8_t>,
                       PortableMicrokernel<4, 16, std::int16_t, std::int16_t>>;

struct PortableDot : Int32Dot<Microkernel> {
  static constexpr bool takes_signed = false;
  static constexpr double cycles = 2;

  // A product of two bytes fits int16, which any vector unit multiplies.
  static Sums multiply_add(Vector inputs, Quad weights, Sums sums) {
    using Int16s = Microkernel::Int16s;
    const auto add_pairs = [](Int16s products) FALCONET_INLINE {
      const auto pairs = bits_as<Vector>(products);
      return bits_as<Vector>((bits_as<Microkernel::Integers>(pairs << 16) >> 16) +
                             (bits_as<Microkernel::Integers>(pairs) >> 16));
    };
    const auto products = [&](int shift) FALCONET_INLINE {
      return (bits_as<Int16s>(inputs << (8 - shift)) >> 8) *
             bits_as<Int16s>(weights >> shift & 0x00FF00FFU);
    };
    return sums + add_pairs(products(0)) + add_pairs(products(8));
  }
};

template <int Bits, bool IsGemv>
using BlockMicrokernel = BroadcastBlocks<PortableDot, FALCONET_LANES == 16 ? 8 : 2, 2>;

}  // namespace falconet::cpu::FALCONET_ISA
