// A box of NonMaxSuppression, as the reference and the CPU read it.
#pragma once

#include <algorithm>

#include "core/host_view.h"

namespace falconet::reference {

struct Box {
  /// From opposite corners [N,B,4].
  static Box at(const HostView& corners, Index sample, Index number) {
    const auto coordinate = [&](Index which) {
      return corners.load<float>(sample * corners.strides[0] + number * corners.strides[1] +
                                 which * corners.strides[2]);
    };
    const float y0 = coordinate(0), x0 = coordinate(1), y1 = coordinate(2), x1 = coordinate(3);
    return {std::min(y0, y1), std::min(x0, x1), std::max(y0, y1), std::max(x0, x1)};
  }

  float area() const { return (bottom - top) * (right - left); }

  float top, left, bottom, right;
};

}  // namespace falconet::reference
