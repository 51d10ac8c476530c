#include "passes/operation.h"

namespace falconet {

std::optional<Operation> Operation::of(const Step* step) {
  const Map* map = step != nullptr ? step->as<Map>() : nullptr;
  if (map == nullptr) return std::nullopt;
  const Instruction& last = map->expression.back();
  Operation operation{last.op};
  for (std::size_t number = 0; number < argument_count(last.op); ++number) {
    const Instruction& source = map->expression[last.arguments.at(number)];
    if (source.op == Op::operand) {
      operation.arguments.at(number).value = step->inputs[source.arguments[0]];
    } else if (source.op == Op::constant) {
      operation.arguments.at(number).number = source.constant;
    } else {
      return std::nullopt;
    }
  }
  return operation;
}

std::optional<Operation> Operation::behind(const Rewriter& rewriter, std::optional<ValueId> value,
                                           Op op) {
  const std::optional found = value ? of(rewriter.producer(*value)) : std::nullopt;
  return found && found->op == op ? found : std::nullopt;
}

std::optional<Value> Operation::either_way(
    FunctionRef<std::optional<Value>(const Operation&)> match) const {
  const std::optional found = match(*this);
  if (found || (op != Op::add && op != Op::multiply)) return found;
  return match({op, {arguments[1], arguments[0]}});
}

std::optional<Value> foldable_amount(Rewriter& rewriter, const Operation& operation, Index axis,
                                     const Value& like) {
  Builder& b = rewriter.builder();
  const auto& [value, number] = operation.arguments[1];
  if (!is_float(like.dtype) || (value && !rewriter.program().constant(*value))) return std::nullopt;
  const Value compact = value ? rewriter.compact_form(*value) : b.full(like.dtype, {}, number);
  if (value && compact.count() != compact.shape[axis]) return std::nullopt;
  const Value amount = b.reshape(compact, {compact.count()});
  // Infinite weights, or a bias of zero times infinity, would turn an infinite result into NaN.
  if ((operation.op == Op::multiply && !b.is_all_finite(amount)) ||
      (operation.op == Op::divide && !b.is_all_finite(b.divide(1, amount)))) {
    return std::nullopt;
  }
  return b.broadcast(amount, like.shape);
}

}  // namespace falconet
