// A matrix that is quantized in blocks, in the order that the kernels read it.
#pragma once

#include "backends/cpu/routines.h"

namespace falconet::cpu {

/// All plans share the packed data. The floats that it stands for are never made.
class PackedBlocks {
 public:
  /// Whether the step's weights are constant, and each block is whole words of any field.
  static bool can_hold(const Program& program, const Step& step, DequantizeBlocks format);

  /// The step has its weights where a BlockMatMul does.
  PackedBlocks(const StepContext& context, DequantizeBlocks format);

  /// `some` must begin at a multiple of the kernels' lanes.
  BlockWeights columns(Range some) const;

  Index bits() const { return bits_; }
  Index blocks() const { return blocks_; }
  Index padded_depth() const { return blocks_ * block_; }

 private:
  Memory pack_fields(const HostView& bytes, Index stored_bits) const;
  Memory pack_parameters(const HostView& parameters, float shift) const;

  Index lanes_;
  Index padded_columns_;
  Index depth_;
  Index block_;  // In fields.
  Index blocks_;
  Index bits_ = 0;  // Of a packed field: 4 or 8.
  PackedPtr words_;
  PackedPtr scales_;
  PackedPtr zero_points_;
};

}  // namespace falconet::cpu
