// What patterns are matched with: above all, a Map as the one operation that lowering gave it.
#pragma once

#include "passes/rewriter.h"

namespace falconet {

struct Operation {
  /// An input of the step, or a number.
  struct Argument {
    std::optional<ValueId> value;
    double number = 0;
  };

  /// Nothing for a null step, a step that is no Map, or a Map of several operations.
  static std::optional<Operation> of(const Step* step);
  /// The operation that computes `value`, if it is `op`.
  static std::optional<Operation> behind(const Rewriter& rewriter, std::optional<ValueId> value,
                                         Op op);

  /// Gives what `match(operation)` does. If that is nothing, and the operation is a sum or a
  /// product, it tries again with the two arguments swapped.
  std::optional<Value> either_way(FunctionRef<std::optional<Value>(const Operation&)> match) const;

  Op op = Op::operand;
  std::array<Argument, 3> arguments{};
};

/// Whether the step is a Conv or a float matmul that has no epilogue yet. It may be null.
inline bool can_take_epilogue(const Step* step) {
  const Expression* epilogue = step != nullptr ? epilogue_of(step->primitive) : nullptr;
  return epilogue != nullptr && epilogue->empty();
}

/// The second argument of a scale or shift, as a vector like `like`, if it can be folded into
/// weights: a constant that varies only along `axis`, and that does not scale by infinity. The
/// recipe does not depend on the other axes' sizes, so those weights stay packed.
std::optional<Value> foldable_amount(Rewriter& rewriter, const Operation& operation, Index axis,
                                     const Value& like);

}  // namespace falconet
