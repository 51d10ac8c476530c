// Which of a picture's pixels a sample blends along one axis, and by how much.
#pragma once

#include <algorithm>
#include <cmath>

#include "core/arithmetic.h"
#include "falconet/image.h"

namespace falconet::reference {

/// An interval of the picture. Each pixel counts by its share of it. Bilinear sampling is the case
/// of an interval one pixel long.
struct Footprint {
  static Footprint around(double centre, double length, Sampling sampling) {
    if (sampling == Sampling::nearest) return {std::floor(centre), std::floor(centre) + 1};
    const double half = sampling == Sampling::area ? length / 2 : 0.5;
    return {centre - half, centre + half};
  }

  /// Of sample `number` out of `count`, which span `size` pixels from `start`.
  static Footprint resized(Index number, double count, double start, double size,
                           Sampling sampling) {
    const double centre = start + (static_cast<double>(number) + 0.5) * size / count;
    return around(centre, size / count, sampling);
  }

  Range pixels() const {
    return {static_cast<Index>(std::floor(begin)), static_cast<Index>(std::ceil(end))};
  }

  double share(Index pixel) const {
    const auto start = static_cast<double>(pixel);
    return std::max(std::min(end, start + 1) - std::max(begin, start), 0.0) / (end - begin);
  }

  double begin;
  double end;
};

}  // namespace falconet::reference
