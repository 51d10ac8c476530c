// Runs an elementwise expression over strips that stay in the first-level cache, with one
// precompiled loop per operation.
#pragma once

#include <span>
#include <vector>

#include "backends/cpu/kernels/kernels.h"

namespace falconet::cpu {

/// A block of an operand, with strides in elements. Types convert on loading and storing.
struct BlockOperand {
  std::byte* data;
  DType dtype;
  Index row_stride;
  Index column_stride;
};

class Interpreter {
 public:
  /// Whether every value that the expression computes fits a float: floats up to 32 bits, and
  /// bools.
  static bool accepts(const Expression& expression);

  Interpreter(const VectorKernels& kernels, Expression expression);

  /// The output may be one of the inputs.
  void run(std::span<const BlockOperand> inputs, BlockOperand output, Block block) const;

  /// A rough cost, for sharing out work.
  double cycles_per_element() const;

 private:
  struct Strip;

  void run_strip(std::span<const BlockOperand> inputs, const BlockOperand& output,
                 const Strip& strip) const;

  Expression expression_;
  std::vector<StripKernel> kernels_;  // By instruction; null where it takes none or has none.
  std::vector<float> constants_;      // A vector's worth for each instruction.
  int operations_ = 0;
};

}  // namespace falconet::cpu
