// The transforms of Winograd's F(size x size, 3 x 3) in float32.
#pragma once

#include "backends/cpu/kernels/gemm/kernels.h"

namespace falconet::cpu {

/// The inputs of one tile.
struct WinogradPatch {
  Image<const float> image{};  ///< At the tile's first pixel that lies inside the image.
  Range lines{};               ///< The part of the tile inside the image; the rest is zeros.
  Range pixels{};
  Index channels = 0;  ///< At least a vector's worth, here and in the output transform.
};

/// Position `p` of the transformed tile goes to `output + p * position_stride`.
struct WinogradInputJob {
  WinogradPatch patch{};
  float* output = nullptr;
  Index position_stride = 0;
};

struct WinogradOutputJob {
  const float* input = nullptr;
  Index position_stride = 0;
  Index lines = 0;  ///< Fewer than the tile has at the image's edge, like the pixels.
  Index pixels = 0;
  Index channels = 0;
  Epilogue epilogue{};
};

/// Convolves a patch directly with one panel of transformed weights, [position][input][output].
struct WinogradDirectJob {
  WinogradPatch patch{};
  const float* weights = nullptr;
  Index position_stride = 0;
  Index lines = 0;  ///< Of the output, like the pixels and the channels.
  Index pixels = 0;
  Index channels = 0;
  Epilogue epilogue{};
};

/// Takes nine arrays of `count` weights, one for each tap, to an array for each tile position.
struct WinogradWeightsJob {
  const float* input = nullptr;
  Index count = 0;  ///< Whole vectors.
  float* output = nullptr;
  Index position_stride = 0;
};

namespace kernel {

// All have a variant for each `size` of the output tile: 2, 4 and 6.

inline constexpr KernelKind<void(const WinogradWeightsJob&), LaneFormat> winograd_weights(
    "winograd_weights");
/// Gives whether the patch is well conditioned. If not, `winograd_direct` must compute its outputs.
inline constexpr KernelKind<bool(const WinogradInputJob&)> winograd_input("winograd_input");
inline constexpr KernelKind<void(const WinogradOutputJob&)> winograd_output("winograd_output");
inline constexpr KernelKind<void(const WinogradDirectJob&)> winograd_direct("winograd_direct");

}  // namespace kernel

}  // namespace falconet::cpu
