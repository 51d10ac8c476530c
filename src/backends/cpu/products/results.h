// The output of a product and its epilogue: first what kernels do in registers, then the rest.
#pragma once

#include <optional>

#include "backends/cpu/interpreter.h"
#include "backends/cpu/products/pixels.h"

namespace falconet::cpu {

/// An epilogue as `rest(clamp(sum * scale + residual))`, where any part may be missing.
struct SplitEpilogue {
  /// `can_add` says whether an operand could serve as the residual. All of an exact product's
  /// epilogue is the rest, since kernels flush subnormals and multiply in place of dividing.
  SplitEpilogue(const Primitive& product, FunctionRef<bool(std::size_t operand)> can_add,
                bool can_scale = false);

  float scale = 1;
  std::optional<std::size_t> residual;
  std::optional<std::pair<float, float>> clamp;
  Expression rest;
};

class Results {
 public:
  Results(const VectorKernels& kernels, const Primitive& product, ResultOperands operands,
          const HostOperand& bias, bool kernel_scales = false);

  /// For a kernel whose first result is at this position.
  Finish finish(const RunContext& context, const Position& at) const;

  void prefetch() const;

  bool needs_completing() const { return rest_.has_value(); }

  /// Applies the rest of the epilogue to a run of finished pixels, best while they are in cache.
  void complete(const RunContext& context, const Position& at, Block pixels_by_channels,
                Index pixel_step = 1) const;

  /// The same for whole lines of `width` pixels.
  void complete_lines(const RunContext& context, Position at, Index lines, Index width,
                      Index channels) const;

 private:
  ResultOperands operands_;
  HostAddress bias_;
  SplitEpilogue epilogue_;
  std::optional<Interpreter> rest_;
};

}  // namespace falconet::cpu
