// Integer vectors that compile for any processor, and that spell out what the others must do.
//
// With sixteen lanes of four bytes, tests run AVX-512 VNNI's tiles and tails anywhere.
#pragma once

#include "backends/cpu/kernels/integers/vectors.h"

namespace falconet::cpu {

template <int Count>
struct PortableBytes : IntegerVectors<Count> {
  using Vector = typename IntegerVectors<Count>::Vector;
  using Floats = typename IntegerVectors<Count>::Floats;
  using Words = typename IntegerVectors<Count>::Words;
  using Bytes = typename IntegerVectors<Count>::Bytes;

  /// A byte to each lane.
  static Vector widen(const Byte* source) { return widened<Vector, Count>(source); }
  static Words widen_to_words(const Byte* source) { return widened<Words, 2 * Count>(source); }

  /// Rounds four vectors of steps to bytes, in order.
  __attribute__((noinline)) static Bytes narrow(const Floats (&steps)[4],
                                                const Narrowing& narrowing) {
    constexpr float rounder = 0x1.8p23F;  // Adding it leaves no bits for a fraction.
    const auto zero_point = static_cast<float>(narrowing.zero_points & 0xFFU);
    const Floats least = static_cast<float>(narrowing.lowest & 0xFFU) - zero_point - Floats{};
    const Floats most = narrowing.most_steps - Floats{};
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
  template <typename Wide, int Lanes>
  static Wide widened(const Byte* source) {
    Wide wide{};
    for (int lane = 0; lane < Lanes; ++lane) wide[lane] = source[lane];
    return wide;
  }
};

/// A lane of 32 bits holds as many inputs as fit.
template <int Count, int Registers, typename InputType, typename WeightType>
struct PortableMultiplier : PortableBytes<Count> {
  using Vector = typename IntegerVectors<Count>::Vector;
  using Input = InputType;
  using Weight = WeightType;

  static constexpr int registers = Registers;
  static constexpr Multiplying method = Multiplying::by_spreading;
  // Sixteen registers leave little room beside the fields of each lane.
  static constexpr GemmTiles tiles = Registers > 16 ? spreading_tiles(Registers)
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

}  // namespace falconet::cpu
