// Where a format keeps each colour.
#pragma once

#include "falconet/image.h"

namespace falconet {

constexpr bool is_yuv(PixelFormat format) {
  return format >= PixelFormat::nv21;
}

constexpr bool starts_with_blue(PixelFormat format) {
  return format == PixelFormat::bgr || format == PixelFormat::bgra;
}

/// Of a pixel in the first plane.
constexpr int pixel_bytes(PixelFormat format) {
  if (format == PixelFormat::rgb || format == PixelFormat::bgr) return 3;
  return format == PixelFormat::rgba || format == PixelFormat::bgra ? 4 : 1;
}

/// The first plane as [height,width,1], or as [height,width,3] in the order red, green, blue.
Tensor first_plane(const ImageView& image);

}  // namespace falconet
