// What the int8 kernel for block-quantized weights needs of an instruction set, spelled out for
// those that broadcast their inputs.
//
// An instruction set defines `BlockMicrokernel<Bits, IsGemv>` with the members of BroadcastBlocks.
// A *quad* is a vector whose lanes are columns, each with four weights in its bytes.
#pragma once

#include "backends/cpu/kernels/gemm/block_kernels.h"
#include "backends/cpu/kernels/integers/vectors.h"

namespace falconet::cpu {

inline constexpr int step_quads = block_step / 4;
inline constexpr std::uint32_t low_nibbles = 0x0F0F0F0F;
inline constexpr std::uint32_t sign_bits = 0x80808080;

/// `Dot` supplies the arithmetic:
///
///   most_group, cycles  As in Int8BlockFormat.
///   takes_signed        Whether it takes the weights' bytes for signed.
///   Quad, arrange       A quad in the form that it is multiplied in.
///   Sums, multiply_add  The accumulators of a vector, and adding four int8 inputs times a Quad.
///   total               Those accumulators as int32.
template <typename Dot, int TileRows, int TileVectors>
struct BroadcastBlocks : Dot {
  using Vector = typename Dot::Vector;
  using Sums = typename Dot::Sums;

  static constexpr int tile_rows = TileRows;
  static constexpr int tile_vectors = TileVectors;

  /// One step of a vector of columns.
  struct Weights {
    typename Dot::Quad quads[step_quads];
  };

  FALCONET_INLINE static Weights arrange(const Vector (&quads)[step_quads]) {
    return {{Dot::arrange(quads[0]), Dot::arrange(quads[1]), Dot::arrange(quads[2]),
             Dot::arrange(quads[3])}};
  }

  /// Adds the products of one step, whose inputs start at byte `k` of each row.
  template <int Rows, int Vectors>
  FALCONET_INLINE static void add_step(const Byte* const (&rows)[Rows], Index k,
                                       const Weights* weights, Sums (&sums)[Rows][Vectors]) {
    FALCONET_UNROLL
    for (int quad = 0; quad < step_quads; ++quad) {
      typename Dot::Quad loaded[Vectors];
      FALCONET_UNROLL
      for (int v = 0; v < Vectors; ++v) loaded[v] = weights[v].quads[quad];
      FALCONET_UNROLL
      for (int row = 0; row < Rows; ++row) {
        const Vector inputs = Vector{} + load_as<std::uint32_t>(rows[row] + k + 4 * quad);
        FALCONET_UNROLL
        for (int v = 0; v < Vectors; ++v) {
          sums[row][v] = Dot::multiply_add(inputs, loaded[v], sums[row][v]);
        }
      }
    }
  }

  template <int Rows, int Vectors>
  FALCONET_INLINE static Vector total(const Sums (&sums)[Rows][Vectors], int row, int v) {
    return Dot::total(sums[row][v]);
  }
};

/// What most dot products share: a quad as it is, and int32 accumulators.
template <typename Q>
struct Int32Dot {
  using Vector = typename Q::Vector;
  using Quad = Vector;
  using Sums = Vector;

  /// Up to here, float32 holds a sum of products of bytes exactly.
  static constexpr Index most_group = 256;

  static Quad arrange(Vector quad) { return quad; }
  static Vector total(Sums sums) { return sums; }
};

}  // namespace falconet::cpu
