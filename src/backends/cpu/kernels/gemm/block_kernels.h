// The kernels that multiply by weights which are quantized in blocks, in floats or in int8.
#pragma once

#include "backends/cpu/kernels/gemm/kernels.h"

namespace falconet::cpu {

/// The int8 kernels take this much depth at a time, so their blocks are a multiple of it.
inline constexpr Index block_step = 16;

/// A core gets a third more bandwidth from several distant streams than from one. So a GEMV cuts
/// its columns into this many parts, and takes a vector of each at a time.
inline constexpr Index gemv_streams = 4;

/// A scale or a zero point for each block, as [vector of columns][block][lane].
struct BlockParameters {
  const std::byte* data = nullptr;
  DType dtype = DType::f32;  ///< Or f16, bf16 or u8.
  Index stride = 0;          ///< In bytes, between vectors. Zero where all are the same.
};

/// Some columns of a block-quantized matrix. The words are [vector of columns][word][lane], and
/// each holds unsigned fields from the lowest up. A kernel's variant has their bits as its `size`.
struct BlockWeights {
  const std::uint32_t* words = nullptr;
  BlockParameters scales{};
  BlockParameters zero_points{};
  const float* codebook = nullptr;  ///< Null for none, which the int8 kernels need.
  Index block = 0;                  ///< The fields that share a scale. They fill whole words.
  Index blocks = 0;
  Index columns = 0;
};

/// Rows that are rounded to int8, block by block. A row is a list of groups, which are whole blocks
/// or equal parts of one. Each has its int8 values, in the kernel's order, and then a GroupFooter.
struct RoundedRows {
  Matrix<std::uint8_t> rows{};
  Index count = 0;
  Index group = 0;  ///< The values in a group.
};

struct GroupFooter {
  float scale;
  float sum;  ///< Of the int8 values. The weights' zero point is multiplied by it.
};

struct RoundRowsJob {
  Matrix<const float> input{};
  Index depth = 0;
  Index block = 0;
  RoundedRows output{};
};

/// How an int8 kernel wants its operands, and what it costs.
struct Int8BlockFormat {
  Index lanes = 0;
  Index most_group = 0;   ///< A power of two: the depth that its accumulators hold exactly.
  Index panel_bytes = 0;  ///< The scratch for each `block_step` of depth.
  double cycles = 0;      ///< For a row, a vector of columns and one unit of depth.
  void (*round_rows)(const RoundRowsJob&) = nullptr;
};

namespace kernel {

/// The scratch has `block + 1` floats for each block.
inline constexpr KernelKind<void(const BlockWeights&, const float* row, Index depth, float* scratch,
                                 const Epilogue&),
                            LaneFormat>
    gemv_blocks("gemv_blocks");
/// Takes the layout of `gemv_blocks` to a panel for `gemm<float>`, in whole blocks and vectors.
inline constexpr KernelKind<void(const BlockWeights&, Matrix<float> panel)> dequantize_blocks(
    "dequantize_blocks");

/// A GEMV needs no scratch. A row's results do not depend on the rows beside it.
inline constexpr KernelKind<void(const BlockWeights&, const RoundedRows&, std::byte* scratch,
                                 const Epilogue&),
                            Int8BlockFormat>
    gemm_int8_blocks("gemm_int8_blocks");

}  // namespace kernel

}  // namespace falconet::cpu
