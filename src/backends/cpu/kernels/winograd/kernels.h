// The transforms of Winograd's method for floats: F(size x size, 3 x 3), and F(m, r) along lines.
#pragma once

#include "backends/cpu/kernels/gemm/kernels.h"

namespace falconet::cpu {

/// The inputs of one tile.
template <typename T>
struct WinogradPatch {
  Image<const T> image{};  ///< At the tile's first pixel that lies inside the image.
  Range lines{};           ///< The part of the tile inside the image; the rest is zeros.
  Range pixels{};
  Index channels = 0;  ///< At least a vector's worth, here and in the output transform.
};

/// Position `p` of the transformed tile goes to `output + p * position_stride`.
template <typename T>
struct WinogradInputJob {
  WinogradPatch<T> patch{};
  T* output = nullptr;
  Index position_stride = 0;
};

template <typename T>
struct WinogradOutputJob {
  const T* input = nullptr;
  Index position_stride = 0;
  Index lines = 0;  ///< Fewer than the tile has at the image's edge, like the pixels.
  Index pixels = 0;
  Index channels = 0;
  BasicEpilogue<T> epilogue{};
};

/// Convolves a patch directly with one panel of transformed weights, [position][input][output].
template <typename T>
struct WinogradDirectJob {
  WinogradPatch<T> patch{};
  const T* weights = nullptr;
  Index position_stride = 0;
  Index lines = 0;  ///< Of the output, like the pixels and the channels.
  Index pixels = 0;
  Index channels = 0;
  BasicEpilogue<T> epilogue{};
};

/// Takes an array of `count` weights for each tap to one for each tile position and piece.
struct WinogradWeightsJob {
  const float* input = nullptr;
  Index count = 0;  ///< Whole vectors.
  float* output = nullptr;
  Index position_stride = 0;
};

/// How a filter of any size is applied along lines. It is cut into pieces of equally many taps: for
/// each of its lines, and each phase of the stride. The pieces' inputs are further channels.
struct WinogradLine {
  /// Calls `visit(line, first tap, taps)` for each piece. Its taps lie `stride` apart, and the last
  /// of a phase may have fewer.
  template <typename Visit>
  __attribute__((always_inline)) void for_each_piece(Visit visit) const {
    for (Index line = 0; line < lines; ++line) {
      for (Index phase = 0; phase < stride; ++phase) {
        for (Index first = phase; first < taps; first += piece_taps * stride) {
          const Index rest = stride == 1 ? taps - first : divide_up(taps - first, stride);
          visit(line, first, rest < piece_taps ? rest : piece_taps);
        }
      }
    }
  }

  Index lines = 1;  ///< Of the filter, like the taps in each.
  Index taps = 1;
  Index stride = 1;
  Index piece_taps = 1;
  Index outputs = 1;  ///< Of a tile. With the piece's taps, they make one more than its positions.
};

namespace kernel {

// These have a variant for each `size` of the output tile: 2, 4 and 6. In float16 they have only 2,
// since the larger tiles would lose too many of its bits. Weights are transformed in float32.

inline constexpr KernelKind<void(const WinogradWeightsJob&), LaneFormat> winograd_weights(
    "winograd_weights");
/// Gives whether the patch is well conditioned. If not, `winograd_direct` must compute its outputs.
template <typename T>
inline constexpr KernelKind<bool(const WinogradInputJob<T>&)> winograd_input("winograd_input");
template <typename T>
inline constexpr KernelKind<void(const WinogradOutputJob<T>&)> winograd_output("winograd_output");
template <typename T>
inline constexpr KernelKind<void(const WinogradDirectJob<T>&)> winograd_direct("winograd_direct");

// The same along lines. Their `size` is the number of positions: 8 or 12.

inline constexpr KernelKind<void(const WinogradLine&, const WinogradWeightsJob&), LaneFormat>
    line_weights("line_weights");
inline constexpr KernelKind<bool(const WinogradLine&, const WinogradInputJob<float>&)> line_input(
    "line_input");
inline constexpr KernelKind<void(const WinogradLine&, const WinogradOutputJob<float>&)> line_output(
    "line_output");
inline constexpr KernelKind<void(const WinogradLine&, const WinogradDirectJob<float>&)> line_direct(
    "line_direct");

}  // namespace kernel

}  // namespace falconet::cpu
