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

std::optional<Value> constant_along(Rewriter& rewriter, const Operation::Argument& argument,
                                    Index axis, const Value& like) {
  Builder& b = rewriter.builder();
  if (!argument.value) return b.full(like.dtype, like.shape, argument.number);
  if (!rewriter.program().constant(*argument.value)) return std::nullopt;
  const Value compact = rewriter.compact_form(*argument.value);
  if (compact.count() != compact.shape[axis]) return std::nullopt;
  return b.broadcast(b.reshape(compact, {compact.count()}), like.shape);
}

}  // namespace falconet
