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

}  // namespace falconet
