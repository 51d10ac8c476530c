// Where a resized image lies in a tensor, and which pixels each position there blends.
#pragma once

#include "core/arithmetic.h"
#include "falconet/image.h"

namespace falconet {

/// Two neighbouring pixels along one axis.
struct Tap {
  Index first = 0;
  Index second = 0;
  float second_weight = 0;
};

struct AxisPlacement {
  Index source_size = 0;
  /// The tensor positions that the image covers. A cropped image reaches past the tensor's ends.
  Range covered;

  bool covers(Index position) const { return position >= covered.begin && position < covered.end; }
  /// Image pixels per tensor position.
  double scale() const;
  Tap tap(Index position) const;
};

struct Placement {
  AxisPlacement x;
  AxisPlacement y;

  Transform to_image() const;
};

Placement place(const ImageView& image, Index width, Index height, Fit fit);

}  // namespace falconet
