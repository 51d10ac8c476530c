// Where a format keeps each colour.
#pragma once

#include <array>

#include "falconet/image.h"

namespace falconet {

struct PixelLayout {
  int bytes;
  std::array<int, 3> rgb_offsets;
};

constexpr PixelLayout layout_of(PixelFormat format) {
  switch (format) {
    case PixelFormat::rgb: return {3, {0, 1, 2}};
    case PixelFormat::bgr: return {3, {2, 1, 0}};
    case PixelFormat::rgba: return {4, {0, 1, 2}};
    case PixelFormat::bgra: return {4, {2, 1, 0}};
    case PixelFormat::grey: break;
  }
  return {1, {0, 0, 0}};
}

}  // namespace falconet
