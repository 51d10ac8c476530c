// The views of memory that the kernels of all families take.
//
// A job is the arguments of one call. Loops take it by value where they can: a copy cannot alias
// the output, so it stays in registers. The hottest copy it into a local, since AArch64 passes a
// large argument by its address, and Clang then reads it again after each store. Strides count
// elements, unless the type is std::byte. Channels and columns are contiguous. An image has lines
// of pixels, and a matrix has rows.
#pragma once

#include "backends/cpu/kernels/kernel.h"
#include "core/arithmetic.h"

namespace falconet::cpu {

/// The most floats in a vector of any instruction set.
inline constexpr Index max_lanes = 16;

template <typename T>
struct Matrix {
  T* data = nullptr;
  Index stride = 0;  ///< Between rows.
};

/// The size of a matrix.
struct Block {
  Index rows = 0;
  Index columns = 0;
};

/// One sample of a channels-last (NHWC) tensor.
template <typename T>
struct Image {
  operator Image<const void>() const { return {data, line_stride, pixel_stride}; }

  T* data = nullptr;
  Index line_stride = 0;
  Index pixel_stride = 0;
};

/// One spatial axis of a convolution or a pool. Tap `t` of output `o` reads the input at
/// `o * stride + t * dilation - pad`.
struct SpatialAxis {
  Index input_size = 0;
  Index taps = 1;  ///< The kernel size.
  Index stride = 1;
  Index dilation = 1;
  Index pad = 0;  ///< Before the first input.
};

/// Some output lines of a depthwise convolution or a pool.
template <typename T>
struct WindowJob {
  Image<const T> input{};  ///< At pixel (0, 0), like the output.
  SpatialAxis vertical{};
  SpatialAxis horizontal{};
  Range lines{};
  Index width = 0;  ///< Of the output.
  Index channels = 0;
};

/// The interpolation taps of some outputs along one axis, as in ResampleAxis. Null weights mean the
/// nearest neighbour.
struct Taps {
  const Index* offsets = nullptr;
  const float* weights = nullptr;
  Index count = 1;  ///< For each output.
};

}  // namespace falconet::cpu
