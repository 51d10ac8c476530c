// Builds an elementwise expression (a Map) over tensors and runs it, without allocating.
#pragma once

#include <array>

#include "eager/dispatch.h"

namespace falconet::eager {

class ExpressionBuilder {
 public:
  /// An instruction's place in the expression.
  using Term = std::size_t;

  /// The destination has been checked, and outlives the builder.
  explicit ExpressionBuilder(const Tensor& destination) : destination_(destination) {}

  /// The stored elements of a tensor that broadcasts to the destination.
  Term read(const Tensor& input);
  /// The same as floats of type `dtype`, less any zero point.
  Term read_centred(const Tensor& input, DType dtype);

  /// A float64 if `like` is one, and a float32 otherwise.
  Term constant(double value, Term like);
  Term apply(Op op, Term a, Term b = 0, Term c = 0);
  Term cast(Term x, DType dtype);
  Term saturate(Term x, DType dtype);
  Term times(Term x, double factor);

  DType dtype(Term x) const { return instructions_.at(x).dtype; }

  /// Rounds `x` to the nearest value of the destination's type, adds any zero point, saturates, and
  /// writes it. `x` is the newest term.
  void write(Term x);

 private:
  Term append(const Instruction& instruction);

  const Tensor& destination_;
  std::array<Instruction, max_instructions> instructions_;
  std::size_t instruction_count_ = 0;
  std::array<Tensor, max_inputs> inputs_;
  std::size_t input_count_ = 0;
};

}  // namespace falconet::eager
