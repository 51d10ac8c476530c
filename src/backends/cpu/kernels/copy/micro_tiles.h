// Transposes micro-tiles in registers. A micro-tile is a square with 16 bytes in a line, and a
// vector holds one in each of its 128-bit blocks.
#pragma once

#include "backends/cpu/kernels/copy/methods.h"

#ifndef FALCONET_PORTABLE

namespace falconet::cpu::FALCONET_ISA {

/// A vector of one block does not read `second`.
template <typename D>
HWY_INLINE hn::Vec<D> load_blocks(D d, const std::byte* first,
                                  [[maybe_unused]] const std::byte* second) {
  if constexpr (hn::MaxLanes(D()) * sizeof(hn::TFromD<D>) == block_bytes) {
    return load_from(d, first);
  } else {
    const hn::Half<D> half;
    return hn::Combine(d, load_from(half, second), load_from(half, first));
  }
}

/// Each perfect shuffle moves one bit of the line's number into the lane's.
template <typename D, int Side>
HWY_INLINE void transpose_blocks(D d, hn::Vec<D> (&lines)[Side]) {
  FALCONET_UNROLL
  for (int pass = 1; pass < Side; pass *= 2) {
    hn::Vec<D> shuffled[Side];
    FALCONET_UNROLL
    for (int i = 0; i < Side / 2; ++i) {
      shuffled[2 * i] = hn::InterleaveLower(d, lines[i], lines[i + Side / 2]);
      shuffled[2 * i + 1] = hn::InterleaveUpper(d, lines[i], lines[i + Side / 2]);
    }
    FALCONET_UNROLL
    for (int i = 0; i < Side; ++i) lines[i] = shuffled[i];
  }
}

}  // namespace falconet::cpu::FALCONET_ISA

#endif
