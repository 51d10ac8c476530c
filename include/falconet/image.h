// Pixels to a model's input in one pass, and the way back for the model's coordinates.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "falconet/export.h"
#include "falconet/tensor.h"

namespace falconet {

/// The order of a pixel's bytes in memory. Alpha is ignored.
enum class PixelFormat : std::uint8_t { rgb, bgr, rgba, bgra, grey };

/// A grid of samples. Strides are in bytes and may be negative, so a region, a mirror image or a
/// quarter turn is a plane too.
struct Plane {
  const std::uint8_t* data = nullptr;  ///< The top-left sample.
  std::ptrdiff_t row_stride = 0;
  std::ptrdiff_t pixel_stride = 0;
};

/// Borrowed 8-bit pixels.
struct FALCONET_API ImageView {
  /// Pixels that lie side by side in each row. A `row_stride` of zero means rows without gaps.
  static ImageView packed(const std::uint8_t* data, PixelFormat format, int width, int height,
                          std::ptrdiff_t row_stride = 0);

  PixelFormat format = PixelFormat::rgb;
  int width = 0;
  int height = 0;
  /// A format that interleaves its channels uses only the first.
  std::array<Plane, 3> planes{};
};

/// How an image of other proportions goes into the tensor.
enum class Fit : std::uint8_t {
  stretch,             ///< All of it, distorted.
  letterbox,           ///< All of it, centred on padding.
  letterbox_top_left,  ///< All of it, with the padding to the right or below.
  crop,                ///< The largest centred part that fills the tensor.
};

enum class TensorLayout : std::uint8_t {
  automatic,  ///< Whichever of the two has 1 or 3 channels. It is an error if both have.
  nchw,
  nhwc,
};

enum class ChannelOrder : std::uint8_t { rgb, bgr };

/// An element is (pixel - mean) / deviation, where pixels run from 0 to 255. Both go by the
/// tensor's channels, in its order.
struct ToTensorOptions {
  Fit fit = Fit::stretch;
  TensorLayout layout = TensorLayout::automatic;
  ChannelOrder order = ChannelOrder::rgb;
  std::array<float, 3> mean{};
  /// By default 255 for a tensor of floats, and 1 for a tensor of bytes.
  std::optional<std::array<float, 3>> deviation{};
  /// The pixel value around a letterboxed image. The default is the grey that YOLO is trained on.
  float padding = 114;
};

/// Pixel (x, y) covers the square from (x, y) to (x + 1, y + 1).
struct Point {
  double x = 0;
  double y = 0;
};

/// A projective map of the plane.
struct FALCONET_API Transform {
  /// Row by row; it multiplies the column (x, y, 1).
  std::array<double, 9> matrix{1, 0, 0, 0, 1, 0, 0, 0, 1};

  Point operator()(Point point) const;
};

/// Resizes, orders and normalises `image` into `tensor`, and gives the map from the tensor's
/// coordinates back to the image's. Allocates nothing, and uses only the caller's thread.
///
/// The tensor holds floats or uint8, with any strides. It has a batch axis of one or none, and 3
/// channels, or 1 for BT.601 luma. Resizing is bilinear on pixel centres, as OpenCV's is.
FALCONET_API Transform to_tensor(const ImageView& image, const Tensor& tensor,
                                 const ToTensorOptions& options = {});

}  // namespace falconet
