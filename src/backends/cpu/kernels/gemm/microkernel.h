// What a GEMM microkernel provides, and the inner step of those that broadcast their inputs.
//
// A microkernel is a type with an `inner_loop`, the types `Input` and `Weight`, a `Vector` of
// `count` accumulators, and the numbers of its GemmFormat. One that broadcasts has `load_inputs`,
// `load_weights` and `multiply_add`. It may have `settle`, which is called on each accumulator
// after the loop, and `load_last_input`, for a segment that ends within a step.
#pragma once

#include <cstdint>

#include "backends/cpu/kernels/gemm/kernels.h"
#include "backends/cpu/kernels/simd/loops.h"

namespace falconet::cpu {

/// Where a tile's results go, counted from the job's first.
struct TilePosition {
  Index pixel;
  Index column;
  Index last_lanes;  ///< How much of the last vector is real.
};

enum class InnerLoop : std::uint8_t {
  broadcast,  ///< One lane of inputs is broadcast, and multiplied by a row of weights.
  custom,     ///< Its own `Loop<Rows, Vectors>::add_segments` takes a tile through all its depth.
};

/// A tile's accumulators, one row of weights and one broadcast input must fit the registers. With
/// more than eight rows, x86 would run out of registers for their pointers.
constexpr GemmTiles broadcast_tiles(int registers) {
  if (registers >= 32) return {{{8, 0.7}, {8, 0.92}, {8, 0.99}, {6, 1}}};
  return {{{8, 0.75}, {6, 1}, {4, 0.96}, {0, 0}}};
}

/// The weights that a custom inner loop reads next, and the address that it prefetches meanwhile.
template <typename Weight>
struct WeightStream {
  /// Prefetches for this many steps of depth, but at most one cache line.
  template <int Steps = 1>
  FALCONET_INLINE void prefetch() {
    // NOLINTNEXTLINE(*-int-to-ptr)
    __builtin_prefetch(reinterpret_cast<const void*>(prefetch_address), 0, 2);
    prefetch_address += Steps == 1 || Steps * prefetch_step < 64 ? Steps * prefetch_step : 64;
  }

  const Weight* next;
  std::uintptr_t prefetch_address;
  std::uintptr_t prefetch_step;
};

template <typename M, int Rows, int Vectors>
class Accumulators {
 public:
  using Vector = typename M::Vector;
  using Input = typename M::Input;
  using Weight = typename M::Weight;

  FALCONET_INLINE explicit Accumulators(const Vector (&sums)[Rows][Vectors]) {
    FALCONET_UNROLL
    for (int row = 0; row < Rows; ++row) {
      FALCONET_UNROLL
      for (int v = 0; v < Vectors; ++v) sums_[row][v] = sums[row][v];
    }
  }

  FALCONET_INLINE void copy_to(Vector (&sums)[Rows][Vectors]) {
    FALCONET_UNROLL
    for (int row = 0; row < Rows; ++row) {
      FALCONET_UNROLL
      for (int v = 0; v < Vectors; ++v) {
        sums[row][v] = sums_[row][v];
        if constexpr (requires { M::settle(sums[row][v]); }) M::settle(sums[row][v]);
      }
    }
  }

  template <auto LoadInputs = M::load_inputs>
  FALCONET_INLINE void add_step(const Input* const (&rows)[Rows], Index k, const Weight* weights) {
    decltype(M::load_weights(weights)) row_of_weights[Vectors];
    FALCONET_UNROLL
    for (int v = 0; v < Vectors; ++v) {
      row_of_weights[v] = M::load_weights(weights + v * vector_weights);
    }
    FALCONET_UNROLL
    for (int row = 0; row < Rows; ++row) {
      const auto input = LoadInputs(rows[row] + k);
      FALCONET_UNROLL
      for (int v = 0; v < Vectors; ++v) {
        sums_[row][v] = M::multiply_add(input, row_of_weights[v], sums_[row][v]);
      }
    }
  }

 private:
  static constexpr Index vector_weights = M::count * M::lane_depth;

  Vector sums_[Rows][Vectors];
};

/// The float32 microkernel over any vector type.
template <typename L>
struct FloatMicrokernel : L {
  using Input = float;
  using Weight = float;

  static constexpr InnerLoop inner_loop = InnerLoop::broadcast;
  static constexpr GemmTiles tiles = broadcast_tiles(L::registers);
  static constexpr Index lane_depth = 1;
  static constexpr Index step_depth = 1;
  static constexpr double cycles = 0.5;

  static typename L::Vector load_inputs(const float* source) { return L::splat(*source); }
  static typename L::Vector load_weights(const float* source) { return L::load(source); }
};

}  // namespace falconet::cpu
