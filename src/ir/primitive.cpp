#include "ir/primitive.h"

#include <algorithm>
#include <utility>

#include "core/element.h"

namespace falconet {

std::string_view name_of(const Primitive& primitive) {
  return std::visit([](const auto& kind) { return kind.name; }, primitive);
}

bool is_logical(const Primitive& primitive) {
  return std::holds_alternative<Reshape>(primitive) || std::holds_alternative<Permute>(primitive) ||
         std::holds_alternative<Slice>(primitive) || std::holds_alternative<Broadcast>(primitive) ||
         std::holds_alternative<Concat>(primitive);
}

bool only_selects(const Primitive& primitive) {
  if (const auto* pool = std::get_if<Pool>(&primitive)) return pool->op == PoolOp::maximum;
  if (const auto* resample = std::get_if<Resample>(&primitive)) {
    return std::all_of(resample->axes.begin(), resample->axes.end(),
                       [](const ResampleAxis& axis) { return axis.weights.empty(); });
  }
  return std::holds_alternative<Gather>(primitive) ||
         (is_logical(primitive) && !std::holds_alternative<Concat>(primitive));
}

bool divides_integers(const Instruction& instruction) {
  const Op op = instruction.op;
  return (op == Op::divide || op == Op::modulo || op == Op::remainder) &&
         !is_float(instruction.dtype);
}

const Expression* epilogue_of(const Primitive& primitive) {
  if (const auto* conv = std::get_if<Conv>(&primitive)) return &conv->epilogue;
  if (const auto* product = std::get_if<MatMul>(&primitive)) return &product->epilogue;
  return nullptr;
}

Expression* epilogue_of(Primitive& primitive) {
  return const_cast<Expression*>(epilogue_of(std::as_const(primitive)));
}

bool is_exact(const Primitive& primitive) {
  if (const auto* conv = std::get_if<Conv>(&primitive)) return conv->exact;
  const auto* product = std::get_if<MatMul>(&primitive);
  return product != nullptr && product->exact;
}

const IntegerEpilogue* integer_epilogue_of(const Primitive& primitive) {
  if (const auto* conv = std::get_if<IntegerConv>(&primitive)) return &conv->epilogue;
  if (const auto* product = std::get_if<IntegerMatMul>(&primitive)) return &product->epilogue;
  return nullptr;
}

IntegerEpilogue* integer_epilogue_of(Primitive& primitive) {
  return const_cast<IntegerEpilogue*>(integer_epilogue_of(std::as_const(primitive)));
}

std::optional<Conv> convolution_of(const Primitive& primitive) {
  const auto geometry = [](const auto& conv) {
    return Conv{conv.window, conv.groups, conv.transposed};
  };
  if (const auto* conv = std::get_if<Conv>(&primitive)) return geometry(*conv);
  if (const auto* conv = std::get_if<IntegerConv>(&primitive)) return geometry(*conv);
  return std::nullopt;
}

}  // namespace falconet
