// How a tensor holds a picture: which axis has the channels, and what each one's values mean.
#pragma once

#include <array>
#include <optional>

#include "falconet/image.h"

namespace falconet {

inline constexpr std::array<float, 3> bt601_luma{0.299F, 0.587F, 0.114F};

/// A view with the axes channels, rows and columns.
Tensor as_planes(const Tensor& tensor, TensorLayout layout);

/// A stored element is pixel * scale + shift.
struct ChannelScale {
  double scale = 1;
  double shift = 0;
};

/// For each channel of `planes`, from its mean, its deviation and the tensor's quantization.
std::array<ChannelScale, 3> channel_scales(const Tensor& planes, const std::array<float, 3>& mean,
                                           const std::optional<std::array<float, 3>>& deviation);

}  // namespace falconet
