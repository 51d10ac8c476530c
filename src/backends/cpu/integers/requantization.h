// The epilogue of an integer GEMM or convolution: zero-point corrections and requantization.
#pragma once

#include <optional>
#include <span>

#include "backends/cpu/conv/convolution.h"
#include "backends/cpu/kernels/integers/kernels.h"

namespace falconet::cpu {

/// Reads weights as kernels multiply them: unsigned ones less 128, like their zero points.
class SignedWeights {
 public:
  explicit SignedWeights(const HostView& weights)
      : data_(weights.data), flip_(weights.dtype == DType::u8 ? sign_shift : 0) {}

  int operator()(Index offset) const {
    return static_cast<std::int8_t>(std::to_integer<int>(data_[offset]) ^ flip_);
  }

 private:
  const std::byte* data_;
  int flip_;
};

class RequantizationPlan {
 public:
  /// `input_type` is what the kernel multiplies.
  RequantizationPlan(const Convolution& convolution, DType input_type, const StepContext& context);

  /// For each output channel, shifted like the weights.
  std::span<const int> weight_zero_points() const {
    return {zero_points_->memory.as<int>(), static_cast<std::size_t>(columns_)};
  }
  bool is_symmetric() const { return zero_points_->memory.as<int>()[columns_] == 0; }
  /// No sum over symmetric weights goes beyond this, whatever the input.
  Index most_sum() const;
  /// In magnitude.
  Index largest_weight() const;

  /// For a kernel that multiplies unsigned bytes, in place of the int16 that it was made for.
  void take_bytes() { input_type_ = DType::u8; }

  /// Parameters that are computed in each run take some shared scratch, after the routine's own.
  void claim_scratch(ScratchSize& scratch);
  /// Call it once a run, before the tasks start.
  void prepare(const RunContext& context) const;

  Byte zero_point(const RunContext& context) const {
    return static_cast<Byte>(*zero_point_.data<float>(context));
  }
  /// Writes the zero point `count` times in the kernels' input type.
  void pad(const RunContext& context, std::byte* inputs, Index count) const;

  /// For a kernel whose first result is at this position.
  Requantization fused(const RunContext& context, const Position& at) const;

 private:
  // Each vector has room for `padded_columns_`.
  struct Columns {
    std::int32_t* initial_sums;
    std::int32_t* factors;
    float* scales;
    float* biases;
  };

  std::size_t columns_bytes() const;
  Columns columns_in(std::byte* memory) const;
  Columns columns(const RunContext& context) const;
  void fill(const Columns& columns, float zero_point, const float* scales,
            const float* biases) const;

  const IntegerEpilogue& attributes_;
  DType input_type_;
  EpilogueOperands operands_;
  HostOperand zero_point_;
  HostOperand scales_;
  HostOperand biases_;
  Index columns_;
  PackedPtr zero_points_;  // Of each channel's weights, then how many are not zero.
  // Of each channel's weights, then the largest sum over weights of one sign, and the largest
  // weight.
  PackedWeights sums_;
  Index depth_;
  Index padded_columns_;
  OutputRange range_;
  std::optional<CombineParameters> combine_;
  Memory fixed_columns_;
  std::size_t scratch_offset_ = 0;
};

}  // namespace falconet::cpu
