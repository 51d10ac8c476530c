// A float vector that compiles for any processor, for the GEMM, depthwise and Winograd kernels.
//
// The portable kernels have four lanes. With sixteen, the tests run AVX-512's register tiles and
// tails on any machine.
#pragma once

#include <cstring>

#include "core/arithmetic.h"

namespace falconet::cpu {

template <int Count, int Registers>
struct PortableLanes {
  using Element = float;
  // GCC ignores this attribute on an alias whose size depends on a template parameter.
  typedef float Vector __attribute__((vector_size(Count * sizeof(float))));  // NOLINT(*-using)

  static constexpr Index count = Count;
  static constexpr int registers = Registers;

  static Vector splat(float value) { return value - Vector{}; }

  static Vector load(const float* source) {
    Vector value;
    std::memcpy(&value, source, sizeof(value));
    return value;
  }

  static void store(Vector value, float* target) { std::memcpy(target, &value, sizeof(value)); }

  /// The other lanes are zeros.
  __attribute__((noinline)) static Vector load_first(const float* source, Index lanes) {
    Vector value{};
    std::memcpy(&value, source, static_cast<std::size_t>(lanes) * sizeof(float));
    return value;
  }

  __attribute__((noinline)) static void store_first(Vector value, float* target, Index lanes) {
    std::memcpy(target, &value, static_cast<std::size_t>(lanes) * sizeof(float));
  }

  static void hold(Vector& /*value*/) {}

  static Vector add(Vector a, Vector b) { return a + b; }
  static Vector subtract(Vector a, Vector b) { return a - b; }
  static Vector multiply(Vector a, Vector b) { return a * b; }
  static Vector multiply_add(Vector a, Vector b, Vector sum) { return a * b + sum; }

  static float sum_of_lanes(Vector value) {
    float lanes[Count];
    store(value, lanes);
    float sum = 0;
    for (const float lane : lanes) sum += lane;
    return sum;
  }

  /// Broadcasts a pair of floats.
  __attribute__((noinline)) static Vector splat_pair(const float* source) {
    float lanes[Count];
    for (Index lane = 0; lane < Count; ++lane) lanes[lane] = source[lane % 2];
    return load(lanes);
  }

  /// The odd lanes are zeros.
  static Vector splat_even(float value) {
    const float pair[] = {value, 0};
    return splat_pair(pair);
  }

  /// The sums of neighbouring lanes, first those of `low`.
  __attribute__((noinline)) static Vector add_pairs(Vector low, Vector high) {
    float lanes[2 * Count];
    store(low, lanes);
    store(high, lanes + Count);
    for (Index lane = 0; lane < Count; ++lane) lanes[lane] = lanes[2 * lane] + lanes[2 * lane + 1];
    return load(lanes);
  }

  /// Rotates the lanes by one within each group of `size`, which is a power of two.
  __attribute__((noinline)) static Vector rotate_groups(Vector value, Index size) {
    float lanes[Count];
    float rotated[Count];
    store(value, lanes);
    for (Index lane = 0; lane < Count; ++lane) {
      rotated[lane] = lanes[lane - lane % size + (lane + 1) % size];
    }
    return load(rotated);
  }

  /// A NaN value stays NaN, here and below.
  static Vector at_least(Vector value, Vector bound) { return value < bound ? bound : value; }
  static Vector at_most(Vector value, Vector bound) { return bound < value ? bound : value; }
};

}  // namespace falconet::cpu
