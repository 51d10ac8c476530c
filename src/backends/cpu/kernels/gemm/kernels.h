// The kernels that multiply float matrices: GEMM and GEMV.
#pragma once

#include <array>
#include <cstddef>
#include <limits>

#include "backends/cpu/kernels/operands.h"

namespace falconet::cpu {

/// The fused epilogue: what a kernel does with its accumulators while they are still in registers.
/// It stores `clamp((sum + bias) * scale + residual)`. `T` is float or Float16, here and in
/// the jobs of other convolution kernels.
template <typename T>
struct BasicEpilogue {
  /// ReLU has no upper bound, which saves half of the clamp.
  bool has_highest() const { return highest != std::numeric_limits<float>::infinity(); }

  Image<T> output{};
  const T* bias = nullptr;    ///< Null for none, which only a GEMM kernel allows.
  Image<const T> residual{};  ///< Null for none.
  bool clamps = false;
  float lowest = 0;
  float highest = 0;
  bool prefetches_output = false;
  float scale = 1;  ///< Only the GEMM kernels apply it.
};

using Epilogue = BasicEpilogue<float>;

/// Multiplies pixels, which are the rows, by packed weights. A pixel's inputs are a list of
/// contiguous segments at fixed offsets, so a convolution is an implicit GEMM with no im2col copy.
/// The results go to consecutive pixels of the output's first line.
struct GemmJob {
  Image<const void> input{};  ///< In the kernel's format, like the weights.
  Index line_length = 0;      ///< After this many pixels, the input goes on in its next line.
  Index pixels = 0;
  const Index* segment_offsets = nullptr;
  Index segments = 0;
  Index segment_depth = 0;  ///< A multiple of the format's `step_depth`.
  /// Whether a segment's last step has only one real input. A float kernel must not read past it,
  /// since a zero weight does not hide a NaN.
  bool ends_within_step = false;
  /// Panel after panel, each [depth / lane depth][width][lane depth]. The last is only as many
  /// vectors wide as it needs.
  const void* weights = nullptr;
  Index panel_vectors = 0;
  Index columns = 0;
  /// What to prefetch meanwhile. If null, each panel prefetches the next.
  const std::byte* prefetch = nullptr;
  Index prefetch_bytes_per_panel = 0;
  bool splits_loads = false;  ///< Set by the Cortex-A55's kernels. It changes no result.
};

/// The register tile for panels of one width.
struct GemmTile {
  Index pixels = 0;       ///< Its rows (MR). Zero where the instruction set has too few registers.
  double efficiency = 0;  ///< The share of the peak that it reaches, for the cost model.
};

inline constexpr std::size_t max_panel_vectors = 4;

/// Indexed by the panel's width (NR) in vectors, less one.
using GemmTiles = std::array<GemmTile, max_panel_vectors>;

/// Converts a block of a GEMM's input to the kernel's input type. The output is dense.
struct PackInputJob {
  Matrix<const void> input{};
  void* output = nullptr;
  Block block{};
};

/// How a GEMM kernel wants its operands, and what it costs.
struct GemmFormat {
  bool is_for_matrix_unit() const { return least_columns > 0; }

  Index lanes = 0;  ///< The accumulators in a vector.
  GemmTiles tiles{};
  DType input = DType::f32;
  DType weights = DType::f32;
  Index lane_depth = 1;  ///< How many products one instruction adds to a lane (KR).
  Index step_depth = 1;  ///< How many inputs of a row the inner loop reads at once.
  double cycles = 0.5;   ///< For a vector of accumulators and one unit of depth.
  void (*pack_input)(const PackInputJob&) = nullptr;  ///< Null for float32.
  /// A kernel for a matrix unit packs a job's rows, which takes this many columns to repay. It cuts
  /// the depth to fit the cache by itself. Zero for the others.
  Index least_columns = 0;
};

/// Up to this many rows, a GEMV for each is quicker than making panels of the right side once.
inline constexpr Index most_gemv_rows = 3;

/// A vector times a matrix that is not packed.
struct GemvJob {
  const float* vector = nullptr;
  Matrix<const float> matrix{};
  Index depth = 0;
  Index columns = 0;
  Epilogue epilogue{};
};

/// The format of a kernel whose weights are packed for its vectors.
struct LaneFormat {
  Index lanes = 0;
};

/// For results of type `T`.
template <typename T>
using BasicGemmKind = KernelKind<void(const GemmJob&, const BasicEpilogue<T>&), GemmFormat>;
template <typename T>
using BasicGemmKernel = typename BasicGemmKind<T>::Handle;
using GemmKind = BasicGemmKind<float>;
using GemmKernel = BasicGemmKernel<float>;

namespace kernel {

/// Its inputs, weights and results all have the type `T`.
template <typename T>
inline constexpr BasicGemmKind<T> gemm("gemm");
/// For outputs with few columns. Only vectors of sixteen floats have it.
inline constexpr GemmKind gemm_f32_paired("gemm_f32_paired");
/// These two take 16-bit inputs and weights, and give float32.
inline constexpr GemmKind gemm_bf16("gemm_bf16");
inline constexpr GemmKind gemm_fp16("gemm_fp16");

/// Applies the variant's `op` in place and in float16. Only the common activations have it.
inline constexpr KernelKind<void(Matrix<Float16>, Block)> activate_halves("activate_halves");

/// The matrix is [depth][columns].
inline constexpr KernelKind<void(const GemvJob&)> gemv("gemv");
/// The matrix is [columns][depth].
inline constexpr KernelKind<void(const GemvJob&)> gemv_transposed("gemv_transposed");

}  // namespace kernel

}  // namespace falconet::cpu
