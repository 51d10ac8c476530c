// Rebuilds a program step by step, letting a rule replace the steps that it recognises.
#pragma once

#include <optional>
#include <vector>

#include "core/function_ref.h"
#include "ir/builder.h"

namespace falconet {

class Rewriter {
 public:
  /// Gives the value that replaces the step's one output, or nothing to keep the step. The step's
  /// inputs have been replaced already. What it leaves unread is removed later.
  using Rule = FunctionRef<std::optional<Value>(Rewriter&, const Step&)>;

  static void apply(Program& program, BuildContext& context, Rule rule);

  const Program& program() const { return program_; }
  Builder& builder() { return builder_; }
  Value value(ValueId id) const { return builder_.value(id); }

  /// Null for an input or a constant. The pointer lasts until the builder next emits a step.
  const Step* producer(ValueId id) const;

  /// The producer, if it is a `Kind`.
  template <typename Kind>
  const Step* producer_if(ValueId id) const {
    const Step* step = producer(id);
    return step != nullptr && step->as<Kind>() != nullptr ? step : nullptr;
  }

  bool has_one_reader(ValueId id) const { return id < readers_.size() && readers_[id] == 1; }

  /// A value before it was broadcast.
  Value compact_form(ValueId id);

  /// Some indices of a value along one axis. A part of a concatenation is that part itself, and
  /// what repeats stays compact.
  Value part_of(ValueId id, Index axis, Range indices);

  /// Emits a changed copy of an earlier step, which takes on the current step's nodes too.
  Value emit_again(Step step, std::optional<DType> dtype = {});

  /// Emits a step that does a part of an earlier one's work, under that one's nodes alone.
  Value emit_part(Step step, const Shape& shape);

 private:
  Rewriter(Program& program, BuildContext& context);
  void rewrite(Rule rule);
  void keep(std::size_t number);
  void record_new_steps(const Step& origin);
  void merge_steps();
  const Step& step_numbered(std::size_t number) const;

  Program& program_;
  Builder builder_;
  // Most passes change few steps or none, so the old ones stay where they are until the end.
  // Meanwhile the program holds only the new ones, whose numbers follow on from the old ones'.
  std::vector<Step> old_steps_;
  std::vector<std::size_t> order_;
  std::vector<std::size_t> readers_;
  std::vector<std::size_t> producers_;
  std::size_t recorded_steps_ = 0;
};

/// The one operation of a Map that has not been fused yet.
struct Operation {
  /// An input of the step, or a number.
  struct Argument {
    std::optional<ValueId> value;
    double number = 0;
  };

  /// Nothing for a null step, or one of another kind.
  static std::optional<Operation> of(const Step* step);

  Op op = Op::operand;
  std::array<Argument, 3> arguments{};
};

/// A constant as a vector along `axis`, if it only repeats along the others. Its recipe does not
/// depend on the other axes' extents, so weights that it is folded into stay packed.
std::optional<Value> constant_along(Builder& b, const Program& program, ValueId value, Index axis);

/// The same for an operation's argument. A number fills a vector of the type of `like`.
std::optional<Value> constant_along(Builder& b, const Program& program,
                                    const Operation::Argument& argument, Index axis,
                                    const Value& like);

}  // namespace falconet
