// One step of depth for a register tile, in the ways that instruction sets multiply.
//
// A multiplier names its `method`, its `Input`, `Weight` and `Vector` of `count` sums, and the
// numbers of its GemmFormat. One that spreads has `load_inputs`, `load_weights` and `multiply_add`,
// and may have `settle`, which sees each sum once the loops are over, and `load_last_input`, for a
// segment that ends within a step.
#pragma once

#include <cstdint>

#include "backends/cpu/kernels/lane_loops.h"

namespace falconet::cpu {

enum class Multiplying : std::uint8_t {
  by_spreading,  ///< A lane's worth of inputs is repeated across a vector.
  by_own_loop,   ///< Its `Loop<Rows, Vectors>::add_segments` takes a tile through all its depth.
};

/// A tile's sums, one row of weights and one spread input must fit the registers. More than eight
/// pixels would run x86 out of pointers.
constexpr GemmTiles spreading_tiles(int registers) {
  if (registers >= 32) return {{{8, 0.7}, {8, 0.92}, {8, 0.99}, {6, 1}}};
  return {{{8, 0.75}, {6, 1}, {4, 0.96}, {0, 0}}};
}

/// The weights that a multiplier's own loop reads next, and what it fetches meanwhile.
template <typename Weight>
struct WeightStream {
  /// For so many steps of depth, but a cache line at most.
  template <int Steps = 1>
  FALCONET_INLINE void prefetch() {
    __builtin_prefetch(reinterpret_cast<const void*>(ahead), 0, 2);  // NOLINT(*-int-to-ptr)
    ahead += Steps == 1 || Steps * ahead_step < 64 ? Steps * ahead_step : 64;
  }

  const Weight* next;
  std::uintptr_t ahead;
  std::uintptr_t ahead_step;
};

template <typename M, int Rows, int Vectors>
class TileSums {
 public:
  using Vector = typename M::Vector;
  using Input = typename M::Input;
  using Weight = typename M::Weight;

  FALCONET_INLINE explicit TileSums(const Vector (&sums)[Rows][Vectors]) {
    FALCONET_UNROLL
    for (int row = 0; row < Rows; ++row) {
      FALCONET_UNROLL
      for (int v = 0; v < Vectors; ++v) sums_[row][v] = sums[row][v];
    }
  }

  FALCONET_INLINE void hand_back(Vector (&sums)[Rows][Vectors]) {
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

}  // namespace falconet::cpu
