// The state of a seeded random operator.
#pragma once

#include <cstdint>
#include <random>

namespace falconet {

/// A session has one for each such node. It outlasts the plans, so each run draws the next numbers.
struct RandomStream {
  explicit RandomStream(std::uint32_t seed) : generator(seed) {}

  std::mt19937 generator;
};

}  // namespace falconet
