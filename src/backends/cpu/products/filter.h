// A product's weights in the order that its kernel reads them.
#pragma once

#include <functional>
#include <string>

#include "backends/cpu/routines.h"

namespace falconet::cpu {

/// Which of a step's weights a product uses: all, or one phase's of a transposed convolution.
struct FilterChoice {
  /// Gives [outputs, inputs, taps down, taps across]. A MatMul's matrix has one tap.
  HostView apply(HostView weights) const;

  std::array<Index, 2> first_tap = {0, 0};
  std::array<Index, 2> tap_step = {1, 1};
  std::array<Index, 2> taps = {1, 1};
};

/// Constant weights are packed once for all plans, and others into the scratch at each run.
class Filter {
 public:
  /// Takes what FilterChoice gives. It must not allocate, unless the weights are constant.
  using Packer = std::function<void(const HostView& weights, float* packed)>;

  Filter(const StepContext& context, const FilterChoice& choice, const std::string& format,
         Index packed_floats, Packer packer);

  std::size_t scratch_bytes() const { return packed_ ? 0 : bytes_; }

  /// Call it once a run, before the tasks start.
  const float* prepare(const RunContext& context) const;

 private:
  FilterChoice choice_;
  std::size_t bytes_;
  Packer packer_;
  PackedPtr packed_;
  HostOperand source_;
};

/// How a matrix's columns are cut into panels for the GEMM kernel.
struct Panels {
  /// Picks the width that wastes the least on this many columns. If they can, the panels number
  /// at least `wanted`.
  Panels(const ProductKernels& kernels, Index column_count, Index wanted = 1);

  Index width() const { return vectors * lanes; }
  Index count() const { return divide_up(columns, width()); }
  Index padded_columns() const { return round_up(columns, lanes); }

  /// Packs [columns, inputs, taps, taps] weights, with the depth in the order tap, then input.
  void pack(const VectorKernels& kernels, const HostView& weights, float* packed) const;

  Index columns;
  Index lanes;
  Index vectors = 1;
  Index tile_pixels = 1;
  /// For one pixel and one step of depth, where a vector multiply-add takes half a cycle.
  double cycles = 0;
};

/// Output channels `first` to `first + count` of what FilterChoice gives.
inline HostView some_outputs(const HostView& weights, Index first, Index count) {
  return {weights.address(first * weights.strides[0]), weights.dtype, with(weights.shape, 0, count),
          weights.strides};
}

}  // namespace falconet::cpu
