// The epilogue of a GEMM, which is all of an elementwise kernel: reads an expression's operands,
// evaluates it, and writes the output.
#pragma once

#include <span>
#include <vector>

#include "backends/gpu/kernels/access.h"

namespace falconet::gpu {

/// All operands have the output's shape.
class Epilogue {
 public:
  /// With an empty expression, the result is the first operand.
  Epilogue(Writer& writer, const Expression& expression, std::span<const Operand> operands,
           const Operand& output, Lanes lanes);

  /// A GEMM also gives its `sums`, which are added to the first operand: its bias.
  void write(const Coordinates& coordinates, std::string_view sums = {}) const;

 private:
  Writer* writer_;
  bool evaluates_;
  Lanes lanes_;
  std::vector<Access> operands_;
  std::string constants_;  // As the last arguments of `evaluate`.
  Access output_;
};

/// The bias, repeated along all but `axis`, and then the epilogue's operands.
std::vector<Operand> epilogue_operands(const StepContext& context, int axis);

}  // namespace falconet::gpu
