// The kernels for depthwise convolution of floats, and for groups of a few channels.
#pragma once

#include <span>

#include "backends/cpu/kernels/gemm/kernels.h"

namespace falconet::cpu {

/// Horizontal taps that lie a stride apart. Each reads for one output what the tap before it reads
/// for the next output, so they share their loads.
struct TapRun {
  Index pixel = 0;  ///< The input of the first tap, counted from the window's start.
  Index taps = 0;
};

/// Each length is compiled separately, which the rarer kinds of layer would not repay.
constexpr int longest_tap_run(bool in_groups, bool fewer_channels_than_lanes) {
  if (fewer_channels_than_lanes) return 1;
  return in_groups ? 3 : 7;
}

template <typename T>
struct DepthwiseJob {
  WindowJob<T> window{};
  std::span<const TapRun> runs{};
  std::uint32_t* inside = nullptr;  ///< Scratch for a padding mask for each run.
  /// [vector][pass][line of taps][run][tap][input channel]. The last of several vectors overlaps
  /// the one before. In pass `p`, a group's input `i` feeds its output `(i + p) % group_channels`.
  /// In a group that fills the vector, input `p` feeds every output instead.
  const T* weights = nullptr;
  BasicEpilogue<T> epilogue{};
  Index group_channels = 1;  ///< It divides a vector, and is the number of passes.
  bool prefetches = false;   ///< For images that outgrow the cache.
};

/// Whether the tiled depthwise kernel can take a window: `taps` by `taps`, with a stride of one or
/// two, and at most half of it in the padding on either side.
constexpr bool suits_tiles(const SpatialAxis& vertical, const SpatialAxis& horizontal, Index width,
                           Index taps) {
  const Index overhang =
      (width - 1) * horizontal.stride - horizontal.pad + taps - horizontal.input_size;
  return vertical.taps == taps && horizontal.taps == taps && vertical.dilation == 1 &&
         horizontal.dilation == 1 && vertical.stride == horizontal.stride &&
         horizontal.stride <= 2 && horizontal.pad <= taps / 2 && overhang <= taps / 2;
}

template <typename T>
using DepthwiseKind = KernelKind<void(const DepthwiseJob<T>&), LaneFormat>;
template <typename T>
using DepthwiseKernel = typename DepthwiseKind<T>::Handle;

namespace kernel {

template <typename T>
inline constexpr DepthwiseKind<T> depthwise("depthwise");
/// For groups of which a vector holds several. Vectors of 16 bytes lack this and the next.
template <typename T>
inline constexpr DepthwiseKind<T> narrow_groups("narrow_groups");
/// For groups of exactly a vector, and a 3x3 window that `suits_tiles`.
template <typename T>
inline constexpr DepthwiseKind<T> vector_groups("vector_groups");

}  // namespace kernel

}  // namespace falconet::cpu
