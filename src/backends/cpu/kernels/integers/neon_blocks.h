// The microkernels for block-quantized weights on AArch64: plain NEON (smlal), the dot product
// (sdot) and i8mm (smmla).
#pragma once

#include <arm_neon.h>

#include "backends/cpu/kernels/integers/block_microkernel.h"

namespace falconet::cpu::FALCONET_ISA {

using Quads = IntegerVectors<4>;

#if defined(__ARM_FEATURE_DOTPROD)

struct DotBlocks {
  using Vector = Quads::Vector;
  using Sums = Vector;

  static constexpr int tile_rows = 4;
  static constexpr int tile_vectors = 4;
  static constexpr Index most_group = Int32Dot<Quads>::most_group;
  static constexpr bool takes_signed = true;
  static constexpr double cycles = 0.19;

  struct Weights {
    Vector quads[step_quads];
  };

  FALCONET_INLINE static Weights arrange(const Vector (&quads)[step_quads]) {
    return {{quads[0], quads[1], quads[2], quads[3]}};
  }

  template <int Rows, int Vectors>
  FALCONET_INLINE static void add_step(const Byte* const (&rows)[Rows], Index k,
                                       const Weights* weights, Sums (&sums)[Rows][Vectors]) {
    int8x16_t inputs[Rows];
    FALCONET_UNROLL
    for (int row = 0; row < Rows; ++row) inputs[row] = load_as<int8x16_t>(rows[row] + k);
    unroll<step_quads>([&](auto quad) FALCONET_INLINE {
      FALCONET_UNROLL
      for (int v = 0; v < Vectors; ++v) {
        const auto loaded = bits_as<int8x16_t>(weights[v].quads[quad]);
        FALCONET_UNROLL
        for (int row = 0; row < Rows; ++row) {
          sums[row][v] = bits_as<Sums>(vdotq_laneq_s32(bits_as<int32x4_t>(sums[row][v]), loaded,
                                                       inputs[row], decltype(quad)::value));
        }
      }
    });
  }

  template <int Rows, int Vectors>
  FALCONET_INLINE static Vector total(const Sums (&sums)[Rows][Vectors], int row, int v) {
    return sums[row][v];
  }
};

#endif

#if defined(__ARM_FEATURE_MATMUL_INT8)

// smmla multiplies two rows by two columns, over eight depths. So for each pair of rows, the first
// row's accumulators hold the first two columns of both, and the second's the other two.
struct MmlaBlocks : DotBlocks {
  static constexpr double cycles = 0.14;

  FALCONET_INLINE static Weights arrange(const Vector (&quads)[step_quads]) {
    return {{vzip1q_u32(quads[0], quads[1]), vzip2q_u32(quads[0], quads[1]),
             vzip1q_u32(quads[2], quads[3]), vzip2q_u32(quads[2], quads[3])}};
  }

  template <int Rows, int Vectors>
  FALCONET_INLINE static void add_step(const Byte* const (&rows)[Rows], Index k,
                                       const Weights* weights, Sums (&sums)[Rows][Vectors]) {
    int8x16_t inputs[Rows];
    FALCONET_UNROLL
    for (int row = 0; row < Rows; ++row) {
      inputs[row] = bits_as<int8x16_t>(join_halves(load_as<Vector>(rows[row & ~1] + k),
                                                   load_as<Vector>(rows[row | 1] + k), row % 2));
    }
    FALCONET_UNROLL
    for (int quad = 0; quad < step_quads; ++quad) {
      FALCONET_UNROLL
      for (int v = 0; v < Vectors; ++v) {
        const auto loaded = bits_as<int8x16_t>(weights[v].quads[quad]);
        FALCONET_UNROLL
        for (int pair = 0; pair < Rows; pair += 2) {
          Sums& sum = sums[pair + quad % 2][v];
          sum = bits_as<Sums>(vmmlaq_s32(bits_as<int32x4_t>(sum), inputs[pair + quad / 2], loaded));
        }
      }
    }
  }

  template <int Rows, int Vectors>
  FALCONET_INLINE static Vector total(const Sums (&sums)[Rows][Vectors], int row, int v) {
    return join_halves(sums[row & ~1][v], sums[row | 1][v], row % 2);
  }

 private:
  // The lower or the upper half of each.
  FALCONET_INLINE static Vector join_halves(Vector a, Vector b, int half) {
    return half == 0 ? __builtin_shufflevector(a, b, 0, 1, 4, 5)
                     : __builtin_shufflevector(a, b, 2, 3, 6, 7);
  }
};

template <int Bits, bool IsGemv>
using BlockMicrokernel = std::conditional_t<IsGemv, DotBlocks, MmlaBlocks>;

#elif defined(__ARM_FEATURE_DOTPROD)

template <int Bits, bool IsGemv>
using BlockMicrokernel = DotBlocks;

#else

// Each product keeps a lane of int16 to itself, which holds sixteen with weights of 4 bits.
struct NibbleDot {
  using Vector = Quads::Vector;
  using Quad = int8x16_t;

  struct Sums {
    int16x8_t low;
    int16x8_t high;
  };

  static constexpr Index most_group = 64;
  static constexpr bool takes_signed = true;
  static constexpr double cycles = 0.5;

  static Quad arrange(Vector quad) { return bits_as<Quad>(quad); }

  static Sums multiply_add(Vector inputs, Quad weights, Sums sums) {
    const auto bytes = bits_as<Quad>(inputs);
    return {vmlal_s8(sums.low, vget_low_s8(weights), vget_low_s8(bytes)),
            vmlal_high_s8(sums.high, weights, bytes)};
  }

  static Vector total(Sums sums) {
    return bits_as<Vector>(vpaddq_s32(vpaddlq_s16(sums.low), vpaddlq_s16(sums.high)));
  }
};

// No input is -128, so int16 holds a pair of products with weights of 8 bits.
struct ByteDot : Int32Dot<Quads> {
  static constexpr bool takes_signed = true;
  static constexpr double cycles = 0.8;

  static Sums multiply_add(Vector inputs, Quad weights, Sums sums) {
    const auto products =
        NibbleDot::multiply_add(inputs, bits_as<int8x16_t>(weights), NibbleDot::Sums());
    return bits_as<Sums>(
        vpadalq_s16(bits_as<int32x4_t>(sums), vpaddq_s16(products.low, products.high)));
  }
};

template <int Bits, bool IsGemv>
using BlockMicrokernel = BroadcastBlocks<std::conditional_t<Bits == 4, NibbleDot, ByteDot>, 4, 2>;

#endif

}  // namespace falconet::cpu::FALCONET_ISA
