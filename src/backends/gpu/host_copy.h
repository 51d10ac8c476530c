// Copies between the caller's memory and memory that a device can reach.
#pragma once

#include <algorithm>

#include "core/team.h"

namespace falconet::gpu {

/// One core copies several times more slowly than a discrete GPU's bus, so long copies use the
/// whole team.
inline void copy_on_host(std::byte* destination, const std::byte* source, std::size_t bytes,
                         Team& team) {
  // Under a megabyte, one thread has finished before the others wake.
  const Index pieces = bytes < (1U << 20U) ? 1 : static_cast<Index>(bytes >> 17U);
  const auto copy_piece = [&](Index piece, int /*thread*/) {
    const Range range = even_part(static_cast<Index>(bytes), pieces, piece);
    std::copy_n(source + range.begin, range.size(), destination + range.begin);
  };
  team.run(pieces, copy_piece, Deadline());
}

}  // namespace falconet::gpu
