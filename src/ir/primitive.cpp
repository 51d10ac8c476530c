#include "ir/primitive.h"

#include <utility>

namespace falconet {

std::string_view name_of(const Primitive& primitive) {
  return std::visit([](const auto& kind) { return kind.name; }, primitive);
}

bool is_logical(const Primitive& primitive) {
  return std::holds_alternative<Reshape>(primitive) || std::holds_alternative<Permute>(primitive) ||
         std::holds_alternative<Slice>(primitive) || std::holds_alternative<Broadcast>(primitive) ||
         std::holds_alternative<Concat>(primitive);
}

const Expression* epilogue_of(const Primitive& primitive) {
  if (const auto* conv = std::get_if<Conv>(&primitive)) return &conv->epilogue;
  if (const auto* product = std::get_if<MatMul>(&primitive)) return &product->epilogue;
  return nullptr;
}

Expression* epilogue_of(Primitive& primitive) {
  return const_cast<Expression*>(epilogue_of(std::as_const(primitive)));
}

}  // namespace falconet
