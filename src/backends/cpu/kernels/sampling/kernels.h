// The kernels that pool and resize images of floats.
#pragma once

#include "backends/cpu/kernels/operands.h"

namespace falconet::cpu {

template <typename T>
struct PoolJob {
  WindowJob<T> window{};
  Image<T> output{};
  /// An average divides by the number of taps within these bounds, which may include padding.
  Range counted_lines{};
  Range counted_pixels{};
};

/// A pool of one channel whose pixels are contiguous.
struct PlanePoolJob {
  PoolJob<float> pool{};
  const float* counts = nullptr;  ///< For each output of a line, its taps within `counted_pixels`.
  float* line = nullptr;          ///< Room for what a line of windows reads, with its padding.
};

/// One line of a resized image.
struct ResampleJob {
  const float* input = nullptr;
  Taps vertical{};    ///< For this line.
  Taps horizontal{};  ///< For each of its pixels.
  Matrix<float> output{};
  Block block{};  ///< Pixels by channels.
};

/// One line of a resized plane whose pixels are contiguous.
struct PlaneResampleJob {
  const float* input = nullptr;
  Taps vertical{};
  Index inputs = 0;  ///< In a line, like the outputs.
  Index outputs = 0;
  /// The horizontal taps, as [tap][outputs rounded up to `max_lanes`]. Null weights are as in Taps.
  const std::int32_t* pixels = nullptr;
  const float* weights = nullptr;
  Index taps = 1;
  bool enlarges = false;  ///< Whether each tap's pixel is that of the output before, or the next.
  float* line = nullptr;  ///< Room for the inputs, and `max_lanes` more.
  float* output = nullptr;
};

namespace kernel {

template <typename T>
inline constexpr KernelKind<void(const PoolJob<T>&)> max_pool("max_pool");
template <typename T>
inline constexpr KernelKind<void(const PoolJob<T>&)> average_pool("average_pool");
inline constexpr KernelKind<void(const PlanePoolJob&)> max_pool_plane("max_pool_plane");
inline constexpr KernelKind<void(const PlanePoolJob&)> average_pool_plane("average_pool_plane");
inline constexpr KernelKind<void(const ResampleJob&)> resample("resample");
inline constexpr KernelKind<void(const PlaneResampleJob&)> resample_plane("resample_plane");

}  // namespace kernel

}  // namespace falconet::cpu
