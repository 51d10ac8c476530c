#include "falconet/image.h"

#include <cstdlib>

#include "core/fail.h"
#include "image/pixel_format.h"

namespace falconet {

ImageView ImageView::packed(const std::uint8_t* data, PixelFormat format, int width, int height,
                            std::ptrdiff_t row_stride) {
  const std::ptrdiff_t row_bytes = std::ptrdiff_t{pixel_bytes(format)} * width;
  if (row_stride == 0) row_stride = row_bytes;
  if ((is_yuv(format) ? row_stride : std::abs(row_stride)) < row_bytes) {
    fail(ErrorCode::invalid_argument,
         "a row of {} pixels takes {} bytes, but the row stride is {}; give it in bytes", width,
         row_bytes, row_stride);
  }
  ImageView image{format, width, height, {Plane{data, row_stride, pixel_bytes(format)}}};
  if (!is_yuv(format) || data == nullptr) return image;

  const std::uint8_t* chroma = data + row_stride * height;
  const std::ptrdiff_t half_stride = (row_stride + 1) / 2;
  if (format == PixelFormat::i420) {
    image.planes[1] = {chroma, half_stride, 1};
    image.planes[2] = {chroma + half_stride * ((height + 1) / 2), half_stride, 1};
  } else {
    const bool starts_with_v = format == PixelFormat::nv21;
    image.planes[1] = {chroma + (starts_with_v ? 1 : 0), 2 * half_stride, 2};
    image.planes[2] = {chroma + (starts_with_v ? 0 : 1), 2 * half_stride, 2};
  }
  return image;
}

ImageView ImageView::yuv420(const Plane& y, const Plane& u, const Plane& v, int width, int height,
                            YuvSpace space) {
  return {PixelFormat::i420, width, height, {y, u, v}, space};
}

Tensor first_plane(const ImageView& image) {
  const Plane& plane = image.planes[0];
  if (plane.data == nullptr || image.width <= 0 || image.height <= 0) {
    fail(ErrorCode::invalid_argument, "the image of {}x{} has no pixels", image.width,
         image.height);
  }
  const bool reverses = starts_with_blue(image.format);
  return Tensor::wrap(plane.data + (reverses ? 2 : 0), DType::u8,
                      {image.height, image.width, pixel_bytes(image.format) == 1 ? 1 : 3},
                      {plane.row_stride, plane.pixel_stride, reverses ? -1 : 1});
}

}  // namespace falconet
