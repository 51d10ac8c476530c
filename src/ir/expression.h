// Elementwise expressions: the body of a Map, and the epilogue of a Conv or MatMul.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <vector>

#include "core/function_ref.h"
#include "falconet/dtype.h"

namespace falconet {

/// Arguments and result have one type, except where noted. Integer arithmetic wraps, and dividing
/// an integer by zero is an error.
enum class Op : std::uint8_t {
  operand,   ///< Reads one of the step's tensors.
  constant,  ///< A floating-point number.

  cast,      ///< To the instruction's type, as `cast_element` does.
  saturate,  ///< To the instruction's integer type, as `saturate_element` does.
  negate,
  absolute,
  sign,
  bit_not,  ///< Logical on bools, like the other bit operations.
  // From here to `gelu_tanh`, floats only.
  floor,
  ceil,
  round,  ///< Ties to even.
  reciprocal,
  sqrt,
  exp,
  expm1,
  log,
  log1p,
  sin,
  cos,
  tan,
  asin,
  acos,
  atan,
  sinh,
  cosh,
  tanh,
  asinh,
  acosh,
  atanh,
  erf,
  sigmoid,
  softplus,
  silu,
  hard_swish,
  gelu,
  gelu_tanh,

  add,
  subtract,
  multiply,
  divide,     ///< Integers round toward zero.
  modulo,     ///< With the divisor's sign.
  remainder,  ///< With the dividend's sign.
  power,
  minimum,  ///< NaN if either argument is, like `maximum`.
  maximum,
  leaky_relu,  ///< x, slope
  bit_and,
  bit_or,
  bit_xor,
  shift_left,
  shift_right,
  // These three give bools.
  equal,
  less,
  less_equal,

  select,       ///< bool condition, if true, if false
  scale_shift,  ///< x * scale + shift in floats. The product is rounded too: never a fused one.
  clamp,        ///< x, lowest, highest. A NaN x stays NaN; if the bounds cross, `highest` wins.
};

constexpr std::size_t argument_count(Op op) {
  if (op < Op::cast) return 0;
  if (op < Op::add) return 1;
  return op < Op::select ? 2 : 3;
}

constexpr bool is_comparison(Op op) {
  return op >= Op::equal && op <= Op::less_equal;
}

constexpr bool needs_floats(Op op) {
  return (op >= Op::floor && op <= Op::gelu_tanh) || op == Op::scale_shift;
}

/// The most instructions in one expression. It bounds the kernels' scratch.
inline constexpr std::size_t max_instructions = 32;

struct Instruction {
  Op op = Op::operand;
  DType dtype = DType::f32;  ///< Of the result.
  /// Earlier instructions; for Op::operand, the first is the operand's number.
  std::array<std::size_t, 3> arguments{};
  double constant = 0;

  /// Constants compare by their bits, which keeps zeros of either sign apart.
  friend bool operator==(const Instruction& a, const Instruction& b) {
    return a.op == b.op && a.dtype == b.dtype && a.arguments == b.arguments &&
           std::bit_cast<std::uint64_t>(a.constant) == std::bit_cast<std::uint64_t>(b.constant);
  }
};

/// The last instruction gives the result. A back end may keep intermediate floats wider than their
/// type says, except where they are cast.
using Expression = std::vector<Instruction>;

/// Drops the instructions that the result does not depend on.
void remove_unused_instructions(Expression& expression);

/// The same expression for operands and a result that are stored in these types, which it casts
/// from and to. It grows by an instruction for each type that differs from the one that it had.
Expression with_stored_types(const Expression& expression,
                             FunctionRef<DType(std::size_t operand)> operands, DType result);

}  // namespace falconet
