// Walks over a pixel's channels, several vectors at a time.
#pragma once

#include "backends/cpu/kernels/simd/vector_math.h"

namespace falconet::cpu::FALCONET_ISA {

/// Calls `body(channel, vectors, access)` on runs of four vectors, then on single ones.
template <typename Body>
HWY_INLINE void for_each_channel_group(Index channels, Body body) {
  constexpr int group = 4;
  Index channel = 0;
  for (; channel + group * lanes <= channels; channel += group * lanes) {
    body(channel, std::integral_constant<int, group>{}, AllLanes<L>{});
  }
  for_each_vector<L>(channels - channel, [&](Index offset, auto access) FALCONET_INLINE {
    body(channel + offset, std::integral_constant<int, 1>{}, access);
  });
}

}  // namespace falconet::cpu::FALCONET_ISA
