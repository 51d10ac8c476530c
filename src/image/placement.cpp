#include "image/placement.h"

#include <algorithm>
#include <cmath>

namespace falconet {

double AxisPlacement::scale() const {
  return static_cast<double>(source_size) / static_cast<double>(covered.size());
}

Tap AxisPlacement::tap(Index position) const {
  const double centre = (static_cast<double>(position - covered.begin) + 0.5) * scale() - 0.5;
  const double inside = std::clamp(centre, 0.0, static_cast<double>(source_size - 1));
  const auto first = static_cast<Index>(inside);
  return {first, std::min(first + 1, source_size - 1),
          static_cast<float>(inside - static_cast<double>(first))};
}

Transform Placement::to_image() const {
  const double shift_x = -x.scale() * static_cast<double>(x.covered.begin);
  const double shift_y = -y.scale() * static_cast<double>(y.covered.begin);
  return {{x.scale(), 0, shift_x, 0, y.scale(), shift_y, 0, 0, 1}};
}

Placement place(const ImageView& image, Index width, Index height, Fit fit) {
  if (fit == Fit::stretch) return {{image.width, {0, width}}, {image.height, {0, height}}};

  const double zoom_x = static_cast<double>(width) / image.width;
  const double zoom_y = static_cast<double>(height) / image.height;
  const double zoom = fit == Fit::crop ? std::max(zoom_x, zoom_y) : std::min(zoom_x, zoom_y);
  const auto along = [&](int source_size, Index room) {
    const Index size = std::max<Index>(std::llround(source_size * zoom), 1);
    const Index begin = fit == Fit::letterbox_top_left ? 0 : (room - size) / 2;
    return AxisPlacement{source_size, {begin, begin + size}};
  };
  return {along(image.width, width), along(image.height, height)};
}

}  // namespace falconet
