// One step of depth for a register tile, in the ways that instruction sets multiply.
//
// A multiplier names its `method`, its `Input`, `Weight` and `Vector` of `count` sums, and the
// numbers of its GemmFormat. It has `load_inputs`, `load_weights` and `multiply_add`.
#pragma once

#include <cstdint>

#include "backends/cpu/kernels/lane_loops.h"

namespace falconet::cpu {

enum class Multiplying : std::uint8_t {
  by_spreading,  ///< A lane's worth of inputs is repeated across a vector.
  by_lanes,      ///< A vector of inputs is loaded, and `multiply_add<Lane>` picks from it.
  by_matrices,   ///< Two pixels by two columns at once, with the sums as a 2x2 matrix.
  by_runs,       ///< The multiplier's own `add_run` takes up to `run_depth` at once.
};

/// A tile's sums, one row of weights and one spread input must fit the registers. More than eight
/// pixels would run x86 out of pointers.
constexpr GemmTiles spreading_tiles(int registers) {
  if (registers >= 32) return {{{8, 0.7}, {8, 0.92}, {8, 0.99}, {6, 1}}};
  return {{{8, 0.75}, {6, 1}, {4, 0.96}, {0, 0}}};
}

inline constexpr GemmTiles matrix_tiles = {{{8, 0.5}, {8, 0.8}, {8, 0.96}, {6, 1}}};

template <typename M, int Rows, int Vectors>
class TileSums {
 public:
  using Vector = typename M::Vector;
  using Input = typename M::Input;
  using Weight = typename M::Weight;

  FALCONET_INLINE explicit TileSums(const Vector (&sums)[Rows][Vectors]) {
    FALCONET_UNROLL
    for (int row = 0; row < held_rows; ++row) {
      FALCONET_UNROLL
      for (int v = 0; v < Vectors; ++v) sums_[row][v] = sums[real(row)][v];
    }
    exchange_halves();
  }

  FALCONET_INLINE void hand_back(Vector (&sums)[Rows][Vectors]) {
    exchange_halves();
    FALCONET_UNROLL
    for (int row = 0; row < Rows; ++row) {
      FALCONET_UNROLL
      for (int v = 0; v < Vectors; ++v) sums[row][v] = sums_[row][v];
    }
  }

  FALCONET_INLINE void add_step(const Input* const (&rows)[Rows], Index k, const Weight* weights) {
    if constexpr (M::method == Multiplying::by_spreading) {
      add_by_spreading(rows, k, weights);
    } else if constexpr (M::method == Multiplying::by_lanes) {
      add_by_lanes(rows, k, weights);
    } else {
      add_by_matrices(rows, k, weights);
    }
  }

 private:
  static constexpr bool in_pairs = M::method == Multiplying::by_matrices;
  static constexpr int held_rows = in_pairs ? Rows + Rows % 2 : Rows;
  static constexpr Index vector_weights = M::count * M::lane_depth;

  // The last of an odd number of rows pairs with itself.
  FALCONET_INLINE static constexpr int real(int row) { return row < Rows ? row : Rows - 1; }

  // Between two rows of four columns and two 2x2 matrices, in either direction.
  FALCONET_INLINE void exchange_halves() {
    if constexpr (in_pairs) {
      FALCONET_UNROLL
      for (int row = 0; row < held_rows; row += 2) {
        FALCONET_UNROLL
        for (int v = 0; v < Vectors; ++v) {
          const Vector upper = sums_[row][v];
          const Vector lower = sums_[row + 1][v];
          sums_[row][v] = __builtin_shufflevector(upper, lower, 0, 1, 4, 5);
          sums_[row + 1][v] = __builtin_shufflevector(upper, lower, 2, 3, 6, 7);
        }
      }
    }
  }

  FALCONET_INLINE void add_by_spreading(const Input* const (&rows)[Rows], Index k,
                                        const Weight* weights) {
    decltype(M::load_weights(weights)) row_of_weights[Vectors];
    FALCONET_UNROLL
    for (int v = 0; v < Vectors; ++v) {
      row_of_weights[v] = M::load_weights(weights + v * vector_weights);
    }
    FALCONET_UNROLL
    for (int row = 0; row < Rows; ++row) {
      const auto input = M::load_inputs(rows[row] + k);
      FALCONET_UNROLL
      for (int v = 0; v < Vectors; ++v) {
        sums_[row][v] = M::multiply_add(input, row_of_weights[v], sums_[row][v]);
      }
    }
  }

  FALCONET_INLINE void add_by_lanes(const Input* const (&rows)[Rows], Index k,
                                    const Weight* weights) {
    decltype(M::load_inputs(rows[0])) inputs[Rows];
    FALCONET_UNROLL
    for (int row = 0; row < Rows; ++row) inputs[row] = M::load_inputs(rows[row] + k);
    unroll<M::step_depth / M::lane_depth>([&](auto lane) FALCONET_INLINE {
      FALCONET_UNROLL
      for (int v = 0; v < Vectors; ++v) {
        const auto some = M::load_weights(weights + (lane * Vectors + v) * vector_weights);
        FALCONET_UNROLL
        for (int row = 0; row < Rows; ++row) {
          sums_[row][v] = M::template multiply_add<lane>(inputs[row], some, sums_[row][v]);
        }
      }
    });
  }

  FALCONET_INLINE void add_by_matrices(const Input* const (&rows)[Rows], Index k,
                                       const Weight* weights) {
    decltype(M::load_inputs(rows[0], rows[0])) inputs[held_rows / 2];
    FALCONET_UNROLL
    for (int row = 0; row < held_rows; row += 2) {
      inputs[row / 2] = M::load_inputs(rows[row] + k, rows[real(row + 1)] + k);
    }
    FALCONET_UNROLL
    for (int half = 0; half < 2 * Vectors; ++half) {
      const auto some = M::load_weights(weights + half * vector_weights / 2);
      FALCONET_UNROLL
      for (int row = 0; row < held_rows; row += 2) {
        Vector& sum = sums_[row + half % 2][half / 2];
        sum = M::multiply_add(inputs[row / 2], some, sum);
      }
    }
  }

  Vector sums_[held_rows][Vectors];
};

}  // namespace falconet::cpu
