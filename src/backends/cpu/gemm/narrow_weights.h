// A MatMul's weights in 16 bits, where that changes none of them.
//
// Many models are trained or saved in float16 or bfloat16, and then exported in float32. A token
// reads every weight once, so half the bytes take half the time.
#pragma once

#include "backends/cpu/gemm/packing.h"
#include "backends/cpu/kernels/gemm/narrow_kernels.h"

namespace falconet::cpu {

/// All plans share the packed data.
class NarrowWeights {
 public:
  /// Whether the step's weights are many, and a sample of them fits 16 bits.
  static bool suit(const StepContext& context);

  /// They stay in float32 if the sample has misled.
  explicit NarrowWeights(const StepContext& context);

  const PackedColumns& all() const { return all_; }
  /// `some` must begin at a multiple of the lanes.
  NarrowColumns columns(Range some) const {
    return {all_.column(some.begin).data, all_.depth, some.size()};
  }

 private:
  Memory pack(const HostView& matrix, const StepContext& context) const;
  bool try_to_pack(const HostView& matrix, DType dtype, const Kernels& kernels,
                   std::byte* packed) const;

  PackedColumns all_;
};

}  // namespace falconet::cpu
