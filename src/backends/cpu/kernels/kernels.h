// The table of CPU kernels, and the jobs that they take. There is one table per instruction set.
//
// A kernel holds no state, allocates nothing, and touches no byte outside its job's operands.
// The loops take their job by value: a copy cannot alias the output, so it stays in registers.
// Strides count elements. Channels and columns are contiguous.
#pragma once

#include <array>
#include <cstddef>
#include <limits>
#include <span>
#include <string_view>

#include "backends/cpu/kernels/element_jobs.h"
#include "backends/cpu/kernels/picture_jobs.h"
#include "core/arithmetic.h"
#include "ir/expression.h"

namespace falconet::cpu {

/// The most floats in a vector of any instruction set.
inline constexpr Index max_lanes = 16;

/// Pixels in lines.
template <typename T>
struct Image {
  operator Image<const void>() const { return {data, line_stride, pixel_stride}; }

  T* data = nullptr;
  Index line_stride = 0;
  Index pixel_stride = 0;
};

/// What a product does with its sums while they are still in registers.
struct Finish {
  /// ReLU has none, which spares half of the clamp.
  bool has_highest() const { return highest != std::numeric_limits<float>::infinity(); }

  Image<float> output{};
  const float* bias = nullptr;    ///< Null for none, like the residual.
  Image<const float> residual{};  ///< Added before the clamp.
  bool clamps = false;
  float lowest = 0;
  float highest = 0;
  bool output_is_cold = false;  ///< Whether it is worth fetching ahead.
  float scale = 1;              ///< Applied before the residual, by the GEMM kernel alone.
};

/// Multiplies pixels by packed weights. A pixel's values are a list of segments, which spares a
/// convolution any im2col copy. Results go to consecutive pixels of the output's first line.
struct GemmJob {
  Image<const void> input{};  ///< In the kernel's format, like the weights.
  Index line_length = 0;
  Index pixels = 0;
  const Index* segment_offsets = nullptr;
  Index segments = 0;
  Index segment_depth = 0;  ///< Whole steps of the format.
  /// Whether a segment's last step has only one real input. A product of floats must not read on,
  /// since a zero weight does not hide a NaN.
  bool ends_within_step = false;
  /// Panel after panel, each [depth / lane depth][width][lane depth]. The last is only as many
  /// vectors wide as it needs.
  const void* weights = nullptr;
  Index panel_vectors = 0;
  Index columns = 0;
  /// What to fetch into the cache meanwhile. By default, each panel fetches the next.
  const std::byte* upcoming = nullptr;
  Index upcoming_bytes_per_panel = 0;
  bool splits_loads = false;  ///< Set by the table for in-order cores. It changes no result.
};

/// The register tile for panels of some width.
struct GemmTile {
  Index pixels = 0;       ///< Zero where the instruction set has too few registers.
  double efficiency = 0;  ///< The share of the peak that it reaches, for the cost model.
};

inline constexpr std::size_t max_panel_vectors = 4;

/// By panel width in vectors, less one.
using GemmTiles = std::array<GemmTile, max_panel_vectors>;

/// Converts a block of a product's input to the kernel's format. The output has no gaps.
struct StageJob {
  Matrix<const void> input{};
  void* output = nullptr;
  Block block{};
};

/// How a GEMM kernel wants its operands, and what it costs.
struct GemmFormat {
  Index lanes = 0;
  GemmTiles tiles{};
  DType input = DType::f32;
  DType weights = DType::f32;
  Index lane_depth = 1;                      ///< How many products one instruction adds to a lane.
  Index step_depth = 1;                      ///< How many inputs the kernel reads at once.
  double cycles = 0.5;                       ///< For a vector of sums and one unit of depth.
  void (*stage)(const StageJob&) = nullptr;  ///< Null for float32.
};

/// One that gives floats.
struct GemmKernel {
  GemmFormat format{};
  void (*run)(const GemmJob&, const Finish&) = nullptr;
};

/// One row of a matrix product. Either the matrix's columns or its depth is contiguous, as the
/// kernel's name says, and its stride is along the other.
struct VectorProductJob {
  const float* vector = nullptr;
  Matrix<const float> matrix{};
  Index depth = 0;
  Index columns = 0;
  Finish finish{};
};

/// A window sliding along one axis: tap `t` of output `o` reads `o * stride + t * dilation - pad`.
struct Slide {
  Index input_size = 0;
  Index taps = 1;
  Index stride = 1;
  Index dilation = 1;
  Index pad = 0;
};

/// Some lines of a convolution or a pool that treats each channel alone.
struct WindowJob {
  Image<const float> input{};  ///< At pixel (0, 0), like the output.
  Slide down{};
  Slide across{};
  Range lines{};
  Index width = 0;
  Index channels = 0;
};

/// Taps across that lie a stride apart, so that each reads what the one before it does for the next
/// output.
struct TapRun {
  Index pixel = 0;  ///< What the first reads, from the window's start.
  Index taps = 0;
};

/// Each length has code of its own, which the rarer kinds of layer would not repay.
constexpr int longest_tap_run(bool in_groups, bool fewer_channels_than_lanes) {
  if (fewer_channels_than_lanes) return 1;
  return in_groups ? 3 : 7;
}

struct DepthwiseJob {
  WindowJob window{};
  std::span<const TapRun> runs{};
  std::uint32_t* inside = nullptr;  ///< Scratch, with an entry for each run.
  /// [vector][round][line of taps][run][tap][input channel]. The last of several vectors overlaps
  /// the one before. In round `r`, a group's input `i` feeds its output `i + r`, counted around the
  /// group. In a group that fills the vector, input `r` feeds every output instead.
  const float* weights = nullptr;
  Finish finish{};
  Index group_channels = 1;  ///< The number of rounds. It divides a vector.
  bool is_cold = false;      ///< Whether the images are worth fetching ahead.
};

/// Whether depthwise tiles can take a window: `taps` square, with a stride of one or two, and at
/// most half of it in the padding on either side.
constexpr bool suits_tiles(const Slide& down, const Slide& across, Index width, Index taps) {
  const Index overhang = (width - 1) * across.stride - across.pad + taps - across.input_size;
  return down.taps == taps && across.taps == taps && down.dilation == 1 && across.dilation == 1 &&
         down.stride == across.stride && across.stride <= 2 && across.pad <= taps / 2 &&
         overhang <= taps / 2;
}

using DepthwiseKernel = void (*)(const DepthwiseJob&);

struct PoolJob {
  WindowJob window{};
  Image<float> output{};
  /// An average counts the taps within this margin around the input, as zeros.
  Range counted_lines{};
  Range counted_pixels{};
};

/// The inputs of one Winograd tile.
struct WinogradPatch {
  Image<const float> image{};  ///< At the tile's first pixel that lies inside the image.
  Range lines{};               ///< The part of the tile inside the image; the rest is zeros.
  Range pixels{};
  Index channels = 0;  ///< At least a vector's worth, here and in the output transform.
};

/// Transforms a patch for all channels. Tile position `p` goes to `output + p * stride`.
struct WinogradInputJob {
  WinogradPatch patch{};
  float* output = nullptr;
  Index position_stride = 0;
};

struct WinogradOutputJob {
  const float* input = nullptr;
  Index position_stride = 0;
  Index lines = 0;  ///< Fewer than the tile has at the image's edge.
  Index pixels = 0;
  Index channels = 0;
  Finish finish{};
};

/// Convolves a patch directly with one panel of transformed weights, [position][input][output].
struct WinogradDirectJob {
  WinogradPatch patch{};
  const float* weights = nullptr;
  Index position_stride = 0;
  Index lines = 0;  ///< Of results, like the pixels and the channels.
  Index pixels = 0;
  Index channels = 0;
  Finish finish{};
};

/// Takes nine runs of `count` weights, one per tap, to a run for each tile position.
struct WinogradWeightsJob {
  const float* input = nullptr;
  Index count = 0;  ///< Whole vectors.
  float* output = nullptr;
  Index position_stride = 0;
};

/// Winograd's F(size x size, 3 x 3).
struct WinogradKernels {
  Index size = 0;
  void (*weights)(const WinogradWeightsJob&) = nullptr;
  /// Gives whether the patch is even enough for the method. If not, `direct` replaces `output`.
  bool (*input)(const WinogradInputJob&) = nullptr;
  void (*output)(const WinogradOutputJob&) = nullptr;
  void (*direct)(const WinogradDirectJob&) = nullptr;
};

/// The inner products: one template over a vector type.
struct ProductKernels {
  GemmKernel gemm{};
  GemmKernel paired_gemm{};  ///< For few columns. Only the widest vectors have it.
  void (*vector_along_columns)(const VectorProductJob&) = nullptr;
  void (*vector_along_depth)(const VectorProductJob&) = nullptr;
  DepthwiseKernel depthwise = nullptr;
  /// For groups of several channels. Null where vectors are so short that groups fill them.
  DepthwiseKernel narrow_groups = nullptr;
  /// For groups of exactly a vector, and null like the last. The window `suits_tiles` of three
  /// taps.
  DepthwiseKernel vector_groups = nullptr;
  std::array<WinogradKernels, 3> winograd{};
};

/// An argument of an elementwise operation. In one that `repeats`, a row is `max_lanes` equal
/// floats.
struct StripArgument {
  const float* data;
  Index stride;
  bool repeats;
};

/// Bools are zeros and ones here. The output may be one of the arguments.
struct StripJob {
  std::array<StripArgument, 3> arguments{};
  Matrix<float> output{};
  Block block{};
};

using StripKernel = void (*)(const StripJob&);

/// A block from one matrix to another, which may be the same.
struct BlockJob {
  Matrix<const float> input{};
  Matrix<float> output{};
  Block block{};
};

using BlockKernel = void (*)(const BlockJob&);

struct NormalizeJob {
  BlockJob rows{};
  const float* scale = nullptr;
  const float* bias = nullptr;
  float epsilon = 0;
  bool centered = true;
};

/// Each combines a block into what the output holds already.
struct ReduceKernels {
  BlockKernel across = nullptr;  ///< Each row into the first entry of the output's row.
  BlockKernel down = nullptr;    ///< Each column into the output's first row.
};

/// The taps of some outputs along one axis, as in ResampleAxis. Null weights mean a plain copy.
struct Taps {
  const Index* offsets = nullptr;
  const float* weights = nullptr;
  Index count = 1;
};

/// One line of a resized image.
struct ResampleJob {
  const float* input = nullptr;
  Taps down{};    ///< For this line.
  Taps across{};  ///< For each of its pixels.
  Matrix<float> output{};
  Block block{};  ///< Pixels by channels.
};

/// Some columns of a matrix that is quantized in blocks. Each array is [vector of columns][word or
/// block][lane]. A word holds unsigned fields of 4 or 8 `bits`, from the lowest up.
struct BlockWeights {
  const std::uint32_t* words = nullptr;
  const float* scales = nullptr;
  const float* zero_points = nullptr;
  Index bits = 0;
  Index block = 0;  ///< Whole words.
  Index blocks = 0;
  Index columns = 0;
};

struct BlockWeightKernels {
  Index lanes = 0;
  /// Writes the weights as floats, in whole blocks and vectors.
  void (*widen)(const BlockWeights&, Matrix<float> panel) = nullptr;
  /// For one row of `depth` inputs. The scratch has `block + 1` floats for each block.
  void (*multiply)(const BlockWeights&, const float* row, Index depth, float* scratch,
                   const Finish&) = nullptr;
};

/// All other vector code, written once with Highway.
struct VectorKernels {
  /// Null for an operation that has no vector form. `cast` is to bool, and `saturate` takes the
  /// limits of its type as its second and third arguments.
  StripKernel (*strip)(Op op) = nullptr;
  /// Casts to the integer type whose limits are the second and third arguments.
  StripKernel wrap = nullptr;
  ElementKernels elements{};
  PictureKernels pictures{};
  BlockWeightKernels block_weights{};
  BlockKernel softmax_across = nullptr;  ///< For rows of at least `max_lanes`.
  BlockKernel softmax_down = nullptr;
  void (*normalize)(const NormalizeJob&) = nullptr;
  ReduceKernels sum{};
  ReduceKernels minimum{};
  ReduceKernels maximum{};
  void (*max_pool)(const PoolJob&) = nullptr;
  void (*average_pool)(const PoolJob&) = nullptr;
  void (*resample)(const ResampleJob&) = nullptr;
};

struct IntegerKernels;

struct Kernels {
  std::string_view isa;
  ProductKernels products;
  VectorKernels vectors;
  const IntegerKernels* integers;
  /// Products of 16-bit floats, where the processor has them.
  const GemmKernel* bf16 = nullptr;
  const GemmKernel* fp16 = nullptr;
};

}  // namespace falconet::cpu
