// Samples, orders and normalises pixels, a strip of columns at a time.
#include <algorithm>
#include <array>
#include <cmath>
#include <span>

#include "core/fail.h"
#include "core/host_view.h"
#include "falconet/image.h"
#include "image/pixel_format.h"
#include "image/placement.h"

namespace falconet {
namespace {

// Wide enough to spread the cost of finding a row, and narrow enough to live on the stack.
constexpr Index strip_columns = 256;

using Colour = std::array<float, 3>;

constexpr Colour bt601_luma{0.299F, 0.587F, 0.114F};

bool is_channel_count(Index extent) {
  return extent == 1 || extent == 3;
}

// The tensor with its axes as channels, rows and columns.
HostView as_planes(HostView view, TensorLayout layout) {
  const Shape given = view.shape;
  if (given.rank() == 4 && given[0] == 1) {
    view.shape.erase(0);
    view.strides.erase(0);
  }
  const bool is_image = view.shape.rank() == 3 && view.count() > 0;
  const bool nchw = is_image && layout != TensorLayout::nhwc && is_channel_count(view.shape[0]);
  const bool nhwc = is_image && layout != TensorLayout::nchw && is_channel_count(view.shape[2]);
  if (nchw && nhwc) {
    fail(ErrorCode::invalid_argument, "a tensor of shape {} could be NCHW or NHWC; name the layout",
         given);
  }
  if (!nchw && !nhwc) {
    fail(ErrorCode::invalid_argument,
         "a tensor of shape {} cannot take a picture, which needs {} with C of 1 or 3", given,
         layout == TensorLayout::nchw   ? "[1,C,H,W]"
         : layout == TensorLayout::nhwc ? "[1,H,W,C]"
                                        : "[1,C,H,W] or [1,H,W,C]");
  }
  const Axes order = nchw ? Axes{0, 1, 2} : Axes{2, 0, 1};
  return {view.data, view.dtype, permuted(view.shape, order), permuted(view.strides, order)};
}

// One of the tensor's channels, as a function of a pixel's red, green and blue.
struct Channel {
  Colour weights{};
  float mean = 0;
  float deviation = 1;

  float operator()(const Colour& pixel) const {
    const float level = weights[0] * pixel[0] + weights[1] * pixel[1] + weights[2] * pixel[2];
    return (level - mean) / deviation;
  }
};

std::array<Channel, 3> describe_channels(const ImageView& image, const HostView& planes,
                                         const ToTensorOptions& options) {
  const float full_scale = is_float(planes.dtype) ? 255 : 1;
  std::array<Channel, 3> channels;
  for (Index index = 0; index < planes.shape[0]; ++index) {
    Channel& channel = channels[index];
    channel.weights[options.order == ChannelOrder::rgb ? index : 2 - index] = 1;
    channel.mean = options.mean[index];
    channel.deviation = options.deviation ? (*options.deviation)[index] : full_scale;
    if (!std::isfinite(channel.mean) || !std::isnormal(channel.deviation)) {
      fail(ErrorCode::invalid_argument, "cannot normalise channel {} by mean {} and deviation {}",
           index, channel.mean, channel.deviation);
    }
  }
  if (planes.shape[0] == 1 && image.format != PixelFormat::grey) channels[0].weights = bt601_luma;
  return channels;
}

// Blends the four pixels around each of a row's positions.
void sample(const ImageView& image, const Tap& row, std::span<const Tap> columns, Colour* colours) {
  const Plane& plane = image.planes[0];
  const std::array<int, 3> offsets = layout_of(image.format).rgb_offsets;
  const std::uint8_t* upper = plane.data + row.first * plane.row_stride;
  const std::uint8_t* lower = plane.data + row.second * plane.row_stride;
  const auto blend = [](float a, float b, float weight) { return a + (b - a) * weight; };
  for (const Tap& column : columns) {
    for (std::size_t colour = 0; colour < offsets.size(); ++colour) {
      const Index left = column.first * plane.pixel_stride + offsets[colour];
      const Index right = column.second * plane.pixel_stride + offsets[colour];
      (*colours)[colour] =
          blend(blend(upper[left], upper[right], column.second_weight),
                blend(lower[left], lower[right], column.second_weight), row.second_weight);
    }
    ++colours;
  }
}

void store(std::span<const Colour> colours, const Channel channel, const HostView& planes,
           Index offset) {
  const Index step = planes.strides[2];
  if (planes.dtype == DType::f32) {
    float* row = reinterpret_cast<float*>(planes.data) + offset;
    for (Index x = 0; x < std::ssize(colours); ++x) row[x * step] = channel(colours[x]);
    return;
  }
  for (Index x = 0; x < std::ssize(colours); ++x) {
    float value = channel(colours[x]);
    if (planes.dtype == DType::u8) value = std::nearbyint(std::clamp(value, 0.0F, 255.0F));
    planes.store(offset + x * step, value);
  }
}

void check(const ImageView& image, const Tensor& tensor) {
  if (image.planes[0].data == nullptr || image.width <= 0 || image.height <= 0) {
    fail(ErrorCode::invalid_argument, "the image of {}x{} has no pixels", image.width,
         image.height);
  }
  if (!tensor) fail(ErrorCode::invalid_argument, "the tensor is null; make it with Tensor::zeros");
  if (!is_float(tensor.dtype()) && tensor.dtype() != DType::u8) {
    fail(ErrorCode::invalid_argument, "a picture goes into floats or uint8, not {}",
         tensor.dtype());
  }
}

}  // namespace

Transform to_tensor(const ImageView& image, const Tensor& tensor, const ToTensorOptions& options) {
  check(image, tensor);
  const Mapping<std::byte> mapping = tensor.map<std::byte>();
  const HostView planes =
      as_planes({mapping.data(), tensor.dtype(), tensor.shape(), tensor.strides()}, options.layout);
  const Index height = planes.shape[1];
  const Index width = planes.shape[2];
  const std::array<Channel, 3> channels = describe_channels(image, planes, options);
  const Placement placement = place(image, width, height, options.fit);

  std::array<Tap, strip_columns> taps;
  std::array<Colour, strip_columns> colours;
  for (Index left = 0; left < width; left += strip_columns) {
    const Index right = std::min(left + strip_columns, width);
    const Index first = std::clamp(placement.x.covered.begin, left, right);
    const std::span columns(taps.data(), std::clamp(placement.x.covered.end, left, right) - first);
    for (Index x = 0; x < std::ssize(columns); ++x) columns[x] = placement.x.tap(first + x);

    const std::span strip(colours.data(), right - left);
    for (Index y = 0; y < height; ++y) {
      std::ranges::fill(strip, Colour{options.padding, options.padding, options.padding});
      if (placement.y.covers(y)) {
        sample(image, placement.y.tap(y), columns, strip.data() + (first - left));
      }
      for (Index channel = 0; channel < planes.shape[0]; ++channel) {
        store(strip, channels[channel], planes, dot({channel, y, left}, planes.strides));
      }
    }
  }
  return placement.to_image();
}

}  // namespace falconet
