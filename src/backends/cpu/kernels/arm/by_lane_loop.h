// The GEMM inner loop for Arm's by-element instructions (fmla, sdot, smlal), which multiply a
// vector of weights by one lane of a vector of inputs.
//
// An in-order core runs instructions as they are written, so the multiply-adds are volatile
// assembly, which no compiler reorders. The compiler still chooses the registers, and
// scripts/estimate_arm_loops.py checks the result.
#pragma once

#include <arm_neon.h>

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "backends/cpu/kernels/gemm/microkernel.h"
#include "backends/cpu/kernels/simd/unaligned.h"

namespace falconet::cpu {

/// A tile's accumulators and a vector of inputs for each row leave at least seven registers for
/// weights.
inline constexpr GemmTiles by_lane_tiles = {{{8, 0.6}, {8, 0.95}, {6, 0.97}, {5, 1}}};

enum class Loads : std::uint8_t {
  /// Loads as many weights as the registers hold, and then does all their multiply-adds. An
  /// out-of-order core overlaps the two by itself, and a Cortex-A53 cannot overlap them at all.
  batched,
  /// Loads each vector in two halves, between the multiply-adds before it. A Cortex-A55 issues a
  /// 64-bit load beside a multiply-add, but not a 128-bit one.
  split,
};

/// Prepares an operand for the asm constraint "x" (v0 to v15), which 16-bit lanes need. Clang
/// accepts it only for whole vectors.
FALCONET_INLINE inline auto in_low_register(uint32x2_t half) {
#ifdef __clang__
  return __builtin_shufflevector(half, half, 0, 1, -1, -1);
#else
  return half;
#endif
}

/// The microkernel `M` has `multiply_add<Lane>(inputs, weights, sum)`, which adds `lane_depth`
/// products to each element of an accumulator and takes `vector_bytes` of weights. One step of the
/// loop uses `step_lanes` lanes of the inputs.
template <typename M, int Rows, int Vectors>
class ByLaneLoop {
 public:
  using Input = typename M::Input;
  using Weight = typename M::Weight;

  /// The bytes of weights that one lane of the inputs is multiplied by.
  static constexpr int lane_bytes = Vectors * M::count * M::lane_depth * sizeof(Weight);
  /// The accumulators of a row. The last is half empty if the bytes do not divide evenly.
  static constexpr int width = (lane_bytes + M::vector_bytes - 1) / M::vector_bytes;

  /// Calls `body` with the job's Loads as a constant. Only the tallest tile repays a second loop.
  template <typename Body>
  FALCONET_INLINE static void with_loads(const GemmJob& job, Body body) {
    if constexpr (M::can_split_loads && Rows == M::tiles[Vectors - 1].pixels && width > 1) {
      if (job.splits_loads) return body(std::integral_constant<Loads, Loads::split>{});
    }
    body(std::integral_constant<Loads, Loads::batched>{});
  }

  template <typename Sum>
  FALCONET_INLINE static void add_segments(const GemmJob& job, WeightStream<Weight>& weights,
                                           const Input* const (&rows)[Rows],
                                           Sum (&sums)[Rows][width]) {
    with_loads(job, [&](auto loads) FALCONET_INLINE {
      for (Index segment = 0; segment < job.segments; ++segment) {
        const Index begin = job.segment_offsets[segment];
        add<loads>({begin, begin + job.segment_depth}, weights, rows, sums);
      }
    });
  }

  template <Loads How, typename Sum>
  FALCONET_INLINE static void add(Range depth, WeightStream<Weight>& weights,
                                  const Input* const (&rows)[Rows], Sum (&sums)[Rows][width]) {
    constexpr Index stride = M::step_lanes * M::lane_depth;
    Cursor at{weights.next, depth.begin * Index{sizeof(Input)}, 0};
    for (at.steps_left = static_cast<std::size_t>(depth.size()) / stride; at.steps_left != 0;) {
      weights.template prefetch<stride / M::step_depth>();
      add_step<M::step_lanes, How>(rows, at, sums);
    }
    if constexpr (stride > M::step_depth) {
      for (at.steps_left = static_cast<std::size_t>(depth.size()) % stride; at.steps_left != 0;) {
        add_step<1, Loads::batched>(rows, at, sums);
      }
    }
    weights.next = at.weights;
  }

 private:
  template <int Bytes>
  using Register = std::conditional_t<
      Bytes == 16, uint64x2_t,
      std::conditional_t<Bytes == 8, uint32x2_t, std::conditional_t<Bytes == 4, float, float16_t>>>;
  using Weights = Register<M::vector_bytes>;

  struct Cursor {
    // The asm pins these additions just after the loads, where they cost an in-order core nothing.
    // Ahead of the loads, they would cost a copy of the old pointer.
    FALCONET_INLINE void advance(int lanes) {
      __asm__ volatile("" : "+r"(weights), "+r"(input_bytes) : : "memory");
      weights += lanes * Vectors * M::count * M::lane_depth;
      input_bytes += lanes * M::lane_depth * Index{sizeof(Input)};
      --steps_left;
      __asm__ volatile("" : "+r"(weights), "+r"(input_bytes), "+r"(steps_left));
    }

    const Weight* weights;
    Index input_bytes;
    std::size_t steps_left;
  };

  // A step's vectors of weights are numbered lane after lane.
  FALCONET_INLINE static const std::byte* address_of(const Cursor& at, int number) {
    return reinterpret_cast<const std::byte*>(at.weights) + number / width * lane_bytes +
           number % width * M::vector_bytes;
  }
  static constexpr bool is_whole(int number) {
    return (number % width + 1) * M::vector_bytes <= lane_bytes;
  }

  FALCONET_INLINE static Weights load_weights(const Cursor& at, int number) {
    const std::byte* source = address_of(at, number);
    if constexpr (!is_whole(width - 1)) {
      if (!is_whole(number)) return vcombine_u64(load_as<uint64x1_t>(source), uint64x1_t{});
    }
    return load_as<Weights>(source);
  }

  template <int Lanes, Loads How, typename Sum>
  FALCONET_INLINE static void add_step(const Input* const (&rows)[Rows], Cursor& at,
                                       Sum (&sums)[Rows][width]) {
    using Inputs = Register<Lanes * M::lane_depth * sizeof(Input)>;
    Inputs inputs[Rows];
    FALCONET_UNROLL
    for (int row = 0; row < Rows; ++row) {
      inputs[row] = load_as<Inputs>(reinterpret_cast<const std::byte*>(rows[row]) + at.input_bytes);
    }
    if constexpr (How == Loads::batched) {
      multiply_batched<Lanes>(inputs, at, sums);
    } else {
      multiply_split<Lanes>(inputs, at, sums);
    }
  }

  template <int Lanes, typename Inputs, typename Sum>
  FALCONET_INLINE static void multiply_batched(const Inputs (&inputs)[Rows], Cursor& at,
                                               Sum (&sums)[Rows][width]) {
    constexpr int count = Lanes * width;
    // Even, since vectors load in pairs.
    constexpr int batch = std::min(32 - Rows * width - Rows, 8) / 2 * 2;
    Weights loaded[batch];
    unroll<count>([&](auto number) FALCONET_INLINE {
      if constexpr (number % batch == 0) {
        constexpr int size = std::min(batch, count - number);
        FALCONET_UNROLL
        for (int i = 0; i < size; ++i) loaded[i] = load_weights(at, number + i);
        if (number + size == count) at.advance(Lanes);
      }
      FALCONET_UNROLL
      for (int row = 0; row < Rows; ++row) {
        Sum& sum = sums[row][number % width];
        sum = M::template multiply_add<number / width>(inputs[row], loaded[number % batch], sum);
      }
    });
  }

  template <int Lanes, typename Inputs, typename Sum>
  FALCONET_INLINE static void multiply_split(const Inputs (&inputs)[Rows], Cursor& at,
                                             Sum (&sums)[Rows][width]) {
    constexpr int count = Lanes * width;
    Weights loaded[count + 2] = {load_weights(at, 0), load_weights(at, 1)};
    unroll<count>([&](auto number) FALCONET_INLINE {
      // Loads two vectors ahead, so that nothing waits for a load or for the insertion of a half.
      constexpr int next = number + 2;
      constexpr bool has_upper = next < count && is_whole(next);
      std::uint64_t upper = 0;
      FALCONET_UNROLL
      for (int row = 0; row < Rows; ++row) {
        Sum& sum = sums[row][number % width];
        sum = M::template multiply_add<number / width>(inputs[row], loaded[number], sum);
        if (row == 0 && has_upper) upper = load_upper(address_of(at, next));
        if (row == 1 && next < count) loaded[next] = load_lower(address_of(at, next));
        if (row == Rows - 1 && has_upper) join(loaded[next], upper);
        if (row == 0 && number == count - 1) at.advance(Lanes);
      }
    });
  }

  using Half = std::byte[8];

  FALCONET_INLINE static uint64x2_t load_lower(const std::byte* vector) {
    uint64x2_t lower;
    __asm__ volatile("ldr %d0, %1" : "=w"(lower) : "m"(*reinterpret_cast<const Half*>(vector)));
    return lower;
  }

  FALCONET_INLINE static std::uint64_t load_upper(const std::byte* vector) {
    std::uint64_t upper = 0;
    __asm__ volatile("ldr %0, %1" : "=r"(upper) : "m"(reinterpret_cast<const Half*>(vector)[1]));
    return upper;
  }

  FALCONET_INLINE static void join(uint64x2_t& lower, std::uint64_t upper) {
    __asm__ volatile("mov %0.d[1], %1" : "+w"(lower) : "r"(upper));
  }
};

}  // namespace falconet::cpu
