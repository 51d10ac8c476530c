// A matrix that is quantized in blocks, in the order that the kernels read it.
#pragma once

#include "backends/cpu/gemm/packing.h"
#include "backends/cpu/kernels/gemm/block_kernels.h"

namespace falconet::cpu {

/// All plans share the packed data. The floats that it stands for are never made, and scales and
/// zero points take the narrowest type that holds them.
class PackedBlocks {
 public:
  /// Whether the step's weights are constant, and each block is whole words of any field.
  static bool can_hold(const Program& program, const Step& step, DequantizeBlocks format);

  /// The step has its weights where a BlockMatMul does. Its kernels have this many lanes.
  PackedBlocks(const StepContext& context, DequantizeBlocks format, Index lanes);

  /// `some` must begin at a multiple of the lanes.
  BlockWeights columns(Range some) const;

  PackedColumns words() const;
  /// Nothing if all are the same.
  std::optional<PackedColumns> scales() const;

  /// Selects the kernels for its fields.
  KernelVariant variant() const { return {.size = static_cast<std::uint8_t>(bits_)}; }
  Index bits() const { return bits_; }
  Index block() const { return block_; }
  Index blocks() const { return blocks_; }
  Index padded_depth() const { return blocks_ * block_; }

 private:
  Memory pack_fields(const HostView& bytes, Index stored_bits, ConstantPool& pool) const;
  Memory pack_parameters(const HostView& values, float shift, bool may_round,
                         ConstantPool& pool) const;
  BlockParameters parameters_of(const PackedConstant& packed) const;

  Index lanes_;
  Index columns_;
  Index padded_columns_;
  Index block_;  // In fields.
  Index blocks_;
  Index bits_ = 0;  // Of a packed field: 4 or 8.
  BlockWeights all_;
  PackedPtr words_;
  PackedPtr scales_;
  PackedPtr zero_points_;
};

}  // namespace falconet::cpu
