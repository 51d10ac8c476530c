#include "ir/expression.h"

#include "core/small_vector.h"

namespace falconet {

void remove_unused_instructions(Expression& expression) {
  SmallVector<bool, max_instructions> used(expression.size());
  used.back() = true;
  for (std::size_t place = expression.size(); place-- > 0;) {
    const Instruction& instruction = expression[place];
    for (std::size_t i = 0; used[place] && i < argument_count(instruction.op); ++i) {
      used[instruction.arguments.at(i)] = true;
    }
  }
  SmallVector<std::size_t, max_instructions> new_places(expression.size());
  std::size_t kept = 0;
  for (std::size_t place = 0; place < expression.size(); ++place) {
    if (!used[place]) continue;
    Instruction instruction = expression[place];
    for (std::size_t i = 0; i < argument_count(instruction.op); ++i) {
      instruction.arguments.at(i) = new_places[instruction.arguments.at(i)];
    }
    new_places[place] = kept;
    expression[kept++] = instruction;
  }
  expression.resize(kept);
}

Expression with_stored_types(const Expression& expression, FunctionRef<DType(std::size_t)> operands,
                             DType result) {
  Expression stored;
  const auto cast_to = [&](DType dtype) {
    if (stored.back().dtype != dtype) stored.push_back({Op::cast, dtype, {stored.size() - 1}});
  };
  SmallVector<std::size_t, max_instructions> new_places;
  for (const Instruction& instruction : expression) {
    Instruction& copy = stored.emplace_back(instruction);
    for (std::size_t i = 0; i < argument_count(copy.op); ++i) {
      copy.arguments.at(i) = new_places[copy.arguments.at(i)];
    }
    if (copy.op == Op::operand) copy.dtype = operands(copy.arguments[0]);
    cast_to(instruction.dtype);
    new_places.push_back(stored.size() - 1);
  }
  cast_to(result);
  return stored;
}

}  // namespace falconet
