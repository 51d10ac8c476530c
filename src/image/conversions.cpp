#include "image/conversions.h"

namespace falconet {

Transform to_tensor(const ImageView& image, const Tensor& tensor, const ToTensorOptions& options) {
  return to_tensor_entry.require()(image, tensor, options);
}

Tensor to_picture(const Tensor& tensor, const Tensor& pixels, const ToPictureOptions& options) {
  return to_picture_entry.require()(tensor, pixels, options);
}

Shape letterbox_shape(int width, int height, int longest_side, int stride) {
  return letterbox_shape_entry.require()(width, height, longest_side, stride);
}

}  // namespace falconet
