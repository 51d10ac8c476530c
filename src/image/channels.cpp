#include "image/channels.h"

#include "core/element.h"
#include "core/fail.h"
#include "eager/operands.h"

namespace falconet {
namespace {

bool is_channel_count(std::int64_t extent) {
  return extent == 1 || extent == 3;
}

}  // namespace

Tensor as_planes(const Tensor& tensor, TensorLayout layout) {
  eager::check_operand(tensor, "picture's tensor");
  const Shape& given = tensor.shape();
  const Tensor image = given.rank() == 4 && given[0] == 1 ? tensor.select(0, 0) : tensor;
  const Shape& shape = image.shape();
  const bool is_image = shape.rank() == 3 && image.element_count() > 0;
  const bool nchw = is_image && layout != TensorLayout::nhwc && is_channel_count(shape[0]);
  const bool nhwc = is_image && layout != TensorLayout::nchw && is_channel_count(shape[2]);
  if (nchw && nhwc) {
    fail(ErrorCode::invalid_argument, "a tensor of shape {} could be NCHW or NHWC; name the layout",
         given);
  }
  if (!nchw && !nhwc) {
    fail(ErrorCode::invalid_argument,
         "a tensor of shape {} cannot hold a picture, which needs {} with C of 1 or 3", given,
         layout == TensorLayout::nchw   ? "[1,C,H,W]"
         : layout == TensorLayout::nhwc ? "[1,H,W,C]"
                                        : "[1,C,H,W] or [1,H,W,C]");
  }
  return nchw ? image : image.permute({2, 0, 1});
}

std::array<ChannelScale, 3> channel_scales(const Tensor& planes, const std::array<float, 3>& mean,
                                           const std::optional<std::array<float, 3>>& deviation) {
  const float full_scale = is_float(planes.dtype()) || planes.quantization() ? 255 : 1;
  const Quantization quantization = planes.quantization().value_or(Quantization{});
  std::array<ChannelScale, 3> scales;
  for (std::size_t channel = 0; std::cmp_less(channel, planes.shape()[0]); ++channel) {
    const float divisor = deviation ? deviation->at(channel) : full_scale;
    if (!std::isfinite(mean.at(channel)) || !std::isnormal(divisor)) {
      fail(ErrorCode::invalid_argument, "cannot normalise channel {} by mean {} and deviation {}",
           channel, mean.at(channel), divisor);
    }
    const double scale = 1.0 / divisor / quantization.scale;
    scales.at(channel) = {scale, quantization.zero_point - mean.at(channel) * scale};
  }
  return scales;
}

}  // namespace falconet
