// The GEMM inner loop for Arm's matrix instructions (usmmla, bfmmla), which multiply two rows by
// two columns at once and keep a 2x2 matrix in each accumulator.
#pragma once

#include <arm_neon.h>

#include "backends/cpu/kernels/gemm/microkernel.h"
#include "backends/cpu/kernels/simd/unaligned.h"

namespace falconet::cpu {

inline constexpr GemmTiles mmla_tiles = {{{8, 0.5}, {8, 0.8}, {8, 0.96}, {6, 1}}};

/// The microkernel `M` has `multiply_add(inputs, weights, sum)`, where each factor is two rows of
/// eight bytes.
template <typename M, int Rows, int Vectors>
class MmlaLoop {
 public:
  using Vector = typename M::Vector;
  using Input = typename M::Input;
  using Weight = typename M::Weight;

  FALCONET_INLINE static void add_segments(const GemmJob& job, WeightStream<Weight>& weights,
                                           const Input* const (&rows)[Rows],
                                           Vector (&sums)[Rows][Vectors]) {
    Vector matrices[pairs][2 * Vectors];
    FALCONET_UNROLL
    for (int pair = 0; pair < pairs; ++pair) {
      FALCONET_UNROLL
      for (int v = 0; v < Vectors; ++v) {
        matrices[pair][2 * v] = left_halves(sums[2 * pair][v], sums[second(pair)][v]);
        matrices[pair][2 * v + 1] = right_halves(sums[2 * pair][v], sums[second(pair)][v]);
      }
    }
    for (Index segment = 0; segment < job.segments; ++segment) {
      Index offset = job.segment_offsets[segment] * Index{sizeof(Input)};
      const Index end = offset + job.segment_depth * Index{sizeof(Input)};
      do {
        weights.prefetch();
        add_step(rows, offset, weights.next, matrices);
        weights.next += Vectors * M::count * M::step_depth;
      } while ((offset += sizeof(uint8x8_t)) != end);
    }
    FALCONET_UNROLL
    for (int pair = 0; pair < pairs; ++pair) {
      FALCONET_UNROLL
      for (int v = 0; v < Vectors; ++v) {
        sums[second(pair)][v] = right_halves(matrices[pair][2 * v], matrices[pair][2 * v + 1]);
        sums[2 * pair][v] = left_halves(matrices[pair][2 * v], matrices[pair][2 * v + 1]);
      }
    }
  }

 private:
  static constexpr int pairs = (Rows + 1) / 2;

  // The last of an odd number of rows pairs with itself.
  static constexpr int second(int pair) { return 2 * pair + 1 < Rows ? 2 * pair + 1 : 2 * pair; }

  FALCONET_INLINE static Vector left_halves(Vector a, Vector b) {
    return __builtin_shufflevector(a, b, 0, 1, 4, 5);
  }
  FALCONET_INLINE static Vector right_halves(Vector a, Vector b) {
    return __builtin_shufflevector(a, b, 2, 3, 6, 7);
  }

  FALCONET_INLINE static void add_step(const Input* const (&rows)[Rows], Index offset,
                                       const Weight* weights,
                                       Vector (&matrices)[pairs][2 * Vectors]) {
    const auto load_row = [&](int row) FALCONET_INLINE {
      return load_as<uint8x8_t>(reinterpret_cast<const std::byte*>(rows[row]) + offset);
    };
    uint8x16_t inputs[pairs];
    FALCONET_UNROLL
    for (int pair = 0; pair < pairs; ++pair) {
      inputs[pair] = vcombine_u8(load_row(2 * pair), load_row(second(pair)));
    }
    FALCONET_UNROLL
    for (int v = 0; v < 2 * Vectors; ++v) {
      const auto some = load_as<uint8x16_t>(weights + 2 * v * M::step_depth);
      FALCONET_UNROLL
      for (int pair = 0; pair < pairs; ++pair) {
        matrices[pair][v] = M::multiply_add(inputs[pair], some, matrices[pair][v]);
      }
    }
  }
};

}  // namespace falconet::cpu
