// Integer arithmetic on sizes.
#pragma once

#include <cstdint>

namespace falconet {

/// The integer type of extents, strides and positions.
using Index = std::int64_t;

/// Rounds toward minus infinity. The divisor is positive, here and below.
constexpr Index divide_down(Index value, Index divisor) {
  return value / divisor - (value % divisor < 0 ? 1 : 0);
}

constexpr Index divide_up(Index value, Index divisor) {
  return value / divisor + (value % divisor > 0 ? 1 : 0);
}

constexpr Index round_up(Index value, Index multiple) {
  return divide_up(value, multiple) * multiple;
}

/// The half-open interval [begin, end).
struct Range {
  Index begin = 0;
  Index end = 0;

  constexpr Index size() const { return end - begin; }
};

/// Cuts [0, total) into `parts` ranges whose sizes differ by at most one, and gives one of them.
constexpr Range even_part(Index total, Index parts, Index part) {
  const Index size = total / parts;
  const Index larger = total % parts;
  const Index begin = part * size + (part < larger ? part : larger);
  return {begin, begin + size + (part < larger ? 1 : 0)};
}

}  // namespace falconet
