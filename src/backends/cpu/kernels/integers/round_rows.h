// Rounds rows of floats to int8, with a scale for each block, for block-quantized weights.
//
// Finding a block's range and sum takes as many steps across a wider vector as it saves along it,
// so this uses 128 bits everywhere.
#pragma once

#include <limits>

#include "backends/cpu/kernels/integers/block_microkernel.h"

namespace falconet::cpu::FALCONET_ISA {

/// The values of a step are put in the order in which weights of `Bits` are unpacked.
template <int Bits>
class RowRounder {
 public:
  static void run(const RoundRowsJob& job) {
    for (Index row = 0; row < job.output.count; ++row) {
      RowRounder(job.input.data + row * job.input.stride, job.depth)
          .round(job.block, job.output.group, job.output.rows.data + row * job.output.rows.stride);
    }
  }

 private:
  using Vector = IntegerVectors<4>::Vector;
  using Integers = IntegerVectors<4>::Integers;
  using Floats = IntegerVectors<4>::Floats;

  static constexpr float most_steps = 127;
  // Adding this leaves no bits for a fraction, and the whole number plus 128 in the lowest byte.
  static constexpr float rounder = 0x1.8p23F + 128;
  static constexpr auto rounder_bits = __builtin_bit_cast(std::uint32_t, rounder);

  FALCONET_INLINE RowRounder(const float* row, Index depth) : row_(row), depth_(depth) {
    const Index left = depth % block_step;
    copy_bytes(row + depth - left, tail_, left * Index{sizeof(float)});
  }

  // In one pass, each block would wait for its own division. Between the passes, a footer holds the
  // factor in place of the sum.
  FALCONET_INLINE void round(Index block, Index group, Byte* row) const {
    const Index group_bytes = group + Index{sizeof(GroupFooter)};
    Index end = 0;
    for (Byte* footer = row + group; end < depth_;) {
      const float largest = largest_magnitude({end, end + block});
      // A NaN or an infinity gives a scale of NaN. The values then do not matter, nor do they where
      // the factor is infinite.
      const GroupFooter first = {largest / most_steps + largest * 0, most_steps / largest};
      for (const Index next = end + block; end < next; end += group, footer += group_bytes) {
        store_to(footer, first);
      }
    }
    for (Index k = 0; k < end; k += group, row += group_bytes) {
      Byte* sum = row + group + offsetof(GroupFooter, sum);
      store_to(sum, round_group({k, k + group}, load_as<float>(sum), row));
    }
  }

  // Zeros follow the row.
  FALCONET_INLINE const float* step_at(Index k) const {
    if (k + block_step <= depth_) [[likely]]
      return row_ + k;
    return k < depth_ ? tail_ : tail_ + block_step;
  }

  // Compared as integers, a NaN is larger than any number.
  FALCONET_INLINE float largest_magnitude(Range range) const {
    const auto larger = [](Integers a, Integers b) FALCONET_INLINE { return a > b ? a : b; };
    Integers largest{};
    for (Index k = range.begin; k < range.end; k += block_step) {
      const float* values = step_at(k);
      const auto part = [&](int number) FALCONET_INLINE {
        return load_as<Integers>(values + 4 * number) & std::numeric_limits<int>::max();
      };
      largest = larger(largest, larger(larger(part(0), part(1)), larger(part(2), part(3))));
    }
    largest = larger(largest, __builtin_shufflevector(largest, largest, 2, 3, 0, 1));
    largest = larger(largest, __builtin_shufflevector(largest, largest, 1, 0, 3, 2));
    return bits_as<Floats>(largest)[0];
  }

  // Gives the sum of the rounded values.
  FALCONET_INLINE float round_group(Range range, float factor, Byte* target) const {
    Vector sum{};
    for (Index k = range.begin; k < range.end; k += block_step, target += block_step) {
      const float* values = step_at(k);
      Vector parts[4];
      FALCONET_UNROLL
      for (int i = 0; i < 4; ++i) {
        parts[i] = bits_as<Vector>(load_as<Floats>(values + 4 * i) * factor + rounder);
      }
      sum += parts[0] + parts[1] + parts[2] + parts[3] - 4 * rounder_bits;
      const Vector joined = parts[0] + (parts[1] << 8) + (parts[2] << 16) + (parts[3] << 24);
      store_to(target, in_order((joined - rounder_bits * 0x01010101U + sign_bits) ^ sign_bits));
    }
    sum += __builtin_shufflevector(sum, sum, 2, 3, 0, 1);
    sum += __builtin_shufflevector(sum, sum, 1, 0, 3, 2);
    return static_cast<float>(static_cast<int>(sum[0]));
  }

  // Value `4 * i + j` comes in byte `4 * j + i`. The low halves of a word's bytes are its even
  // fields of 4 bits, and the high halves its odd ones.
  FALCONET_INLINE static SixteenBytes in_order(Vector joined) {
    const auto x = bits_as<SixteenBytes>(joined);
    if constexpr (Bits == 4) {
      return __builtin_shufflevector(x, x, 0, 8, 1, 9, 4, 12, 5, 13, 2, 10, 3, 11, 6, 14, 7, 15);
    }
    return __builtin_shufflevector(x, x, 0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15);
  }

  const float* row_;
  Index depth_;
  float tail_[2 * block_step] = {};
};

}  // namespace falconet::cpu::FALCONET_ISA
