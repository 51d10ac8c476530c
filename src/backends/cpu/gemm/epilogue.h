// The epilogue of a float GEMM or convolution. The kernel applies the fused part in registers, and
// the interpreter applies the rest while the results are still in the cache.
#pragma once

#include <optional>
#include <vector>

#include "backends/cpu/elementwise/interpreter.h"
#include "backends/cpu/gemm/image_operand.h"
#include "backends/cpu/kernels/gemm/kernels.h"

namespace falconet::cpu {

/// An epilogue as `rest(activation(clamp(sum * scale + residual)))`, where any part may be missing.
struct SplitEpilogue {
  /// `can_add` says whether an operand could serve as the residual. Nothing is fused into an exact
  /// GEMM, since kernels flush subnormals and multiply in place of dividing.
  SplitEpilogue(
      const Primitive& gemm, FunctionRef<bool(std::size_t operand)> can_add, bool can_scale = false,
      FunctionRef<bool(Op)> can_activate = [](Op) { return false; });

  float scale = 1;
  std::optional<std::size_t> residual;
  std::optional<std::pair<float, float>> clamp;
  std::optional<Op> activation;
  Expression rest;
};

/// A routine's epilogue, with the operands that it reads and writes.
class EpiloguePlan {
 public:
  EpiloguePlan(const Kernels& kernels, const Primitive& gemm, EpilogueOperands operands,
               const HostOperand& bias, bool kernel_scales = false);

  /// The fused part, for a kernel whose first result is at this position.
  /// `T` is the output's type.
  template <typename T = float>
  BasicEpilogue<T> fused(const RunContext& context, const Position& at) const;

  void prefetch() const;

  bool has_unfused_part() const { return activate_ || rest_; }

  /// Applies the rest of the epilogue to pixels that the kernel has stored.
  void apply_unfused(const RunContext& context, const Position& at, Block pixels_by_channels,
                     Index pixel_step = 1) const;

  /// The same for whole lines of `width` pixels.
  void apply_unfused_to_lines(const RunContext& context, Position at, Index lines, Index width,
                              Index channels) const;

 private:
  EpilogueOperands operands_;
  HostAddress bias_;
  std::vector<Float16> half_bias_;  // For an output of float16.
  SplitEpilogue parts_;
  KernelFor<kernel::activate_halves> activate_;
  std::optional<Interpreter> rest_;
};

/// The answer to `Backend::supports` for a float GEMM or convolution. Its reference loops are a
/// hundred times slower than a kernel, so they count as a fallback.
bool supports_float_gemm(const Program& program, const Step& step);

/// Whether this input is the residual, and the whole epilogue is fused. The GEMM kernel reads each
/// residual just before it writes the same element, so it can work in place.
bool is_fused_residual(const Program& program, const Step& step, std::size_t input);

}  // namespace falconet::cpu
