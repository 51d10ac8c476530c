#include "eager/expression_builder.h"

#include "core/element.h"
#include "eager/operands.h"

namespace falconet::eager {

ExpressionBuilder::Term ExpressionBuilder::append(const Instruction& instruction) {
  instructions_.at(instruction_count_) = instruction;
  return instruction_count_++;
}

ExpressionBuilder::Term ExpressionBuilder::read(const Tensor& input) {
  inputs_.at(input_count_) = aligned_with(input, destination_);
  return append({Op::operand, input.dtype(), {input_count_++}});
}

ExpressionBuilder::Term ExpressionBuilder::read_centred(const Tensor& input, DType dtype) {
  const Term x = cast(read(input), dtype);
  const std::int32_t zero_point = input.quantization().value_or(Quantization{}).zero_point;
  return zero_point == 0 ? x : apply(Op::subtract, x, constant(zero_point, x));
}

ExpressionBuilder::Term ExpressionBuilder::constant(double value, Term like) {
  const DType type = dtype(like) == DType::f64 ? DType::f64 : DType::f32;
  return append({Op::constant, type, {}, type == DType::f32 ? static_cast<float>(value) : value});
}

ExpressionBuilder::Term ExpressionBuilder::apply(Op op, Term a, Term b, Term c) {
  const DType type = is_comparison(op) ? DType::boolean : dtype(op == Op::select ? b : a);
  return append({op, type, {a, b, c}});
}

ExpressionBuilder::Term ExpressionBuilder::cast(Term x, DType dtype) {
  return this->dtype(x) == dtype ? x : append({Op::cast, dtype, {x}});
}

ExpressionBuilder::Term ExpressionBuilder::saturate(Term x, DType dtype) {
  return this->dtype(x) == dtype ? x : append({Op::saturate, dtype, {x}});
}

ExpressionBuilder::Term ExpressionBuilder::times(Term x, double factor) {
  return factor == 1 ? x : apply(Op::multiply, x, constant(factor, x));
}

void ExpressionBuilder::write(Term x) {
  const DType type = destination_.dtype();
  const std::int32_t zero_point = destination_.quantization().value_or(Quantization{}).zero_point;
  if (is_float(dtype(x)) && zero_point != 0) {
    const Term whole = apply(Op::round, x);
    x = apply(Op::add, whole, constant(zero_point, x));
  }
  const Term result = is_integer(type) ? saturate(x, type) : cast(x, type);
  run_map(std::span(instructions_).first(result + 1), std::span(inputs_).first(input_count_),
          destination_);
}

}  // namespace falconet::eager
