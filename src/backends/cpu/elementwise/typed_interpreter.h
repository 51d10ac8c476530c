// Runs an elementwise expression in its values' own types, over chunks that stay in the L1 cache.
// It takes what float32 cannot hold, and tests and casts whose results are no floats.
#pragma once

#include "backends/cpu/elementwise/interpreter.h"

namespace falconet::cpu {

class TypedInterpreter {
 public:
  static bool accepts(const Kernels& kernels, const Expression& expression);

  /// The expression must outlive it.
  TypedInterpreter(const Kernels& kernels, const Expression& expression);

  /// The output may be an input of its own type. Gives false if an integer is divided by zero.
  [[nodiscard]] bool run(std::span<const BlockOperand> inputs, BlockOperand output,
                         Block block) const;

  double cycles_per_element() const;

 private:
  class Execution;

  const Expression& expression_;
  KernelFor<kernel::copy> copy_;
  ConvertKernel narrow_;  // If the result is a 16-bit float.
  // For each instruction. An operation on float64 that has none calls the C library.
  SmallVector<TypedKernel, 4> kernels_;
};

}  // namespace falconet::cpu
