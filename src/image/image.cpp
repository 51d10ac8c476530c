#include "falconet/image.h"

#include <cstdlib>

#include "core/fail.h"
#include "image/pixel_format.h"

namespace falconet {

ImageView ImageView::packed(const std::uint8_t* data, PixelFormat format, int width, int height,
                            std::ptrdiff_t row_stride) {
  const std::ptrdiff_t pixel_bytes = layout_of(format).bytes;
  const std::ptrdiff_t row_bytes = pixel_bytes * width;
  if (row_stride == 0) row_stride = row_bytes;
  if (std::abs(row_stride) < row_bytes) {
    fail(ErrorCode::invalid_argument,
         "a row of {} pixels takes {} bytes, but the row stride is {}; give it in bytes", width,
         row_bytes, row_stride);
  }
  return {format, width, height, {Plane{data, row_stride, pixel_bytes}}};
}

Point Transform::operator()(Point point) const {
  const auto row = [&](std::size_t index) {
    return matrix[3 * index] * point.x + matrix[3 * index + 1] * point.y + matrix[3 * index + 2];
  };
  return {row(0) / row(2), row(1) / row(2)};
}

}  // namespace falconet
