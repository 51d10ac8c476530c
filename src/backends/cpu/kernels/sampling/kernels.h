// The kernels that pool and resize float32 images.
#pragma once

#include "backends/cpu/kernels/operands.h"

namespace falconet::cpu {

struct PoolJob {
  WindowJob window{};
  Image<float> output{};
  /// An average divides by the number of taps within these bounds, which may include padding.
  Range counted_lines{};
  Range counted_pixels{};
};

/// One line of a resized image.
struct ResampleJob {
  const float* input = nullptr;
  Taps vertical{};    ///< For this line.
  Taps horizontal{};  ///< For each of its pixels.
  Matrix<float> output{};
  Block block{};  ///< Pixels by channels.
};

namespace kernel {

inline constexpr KernelKind<void(const PoolJob&)> max_pool("max_pool");
inline constexpr KernelKind<void(const PoolJob&)> average_pool("average_pool");
inline constexpr KernelKind<void(const ResampleJob&)> resample("resample");

}  // namespace kernel

}  // namespace falconet::cpu
