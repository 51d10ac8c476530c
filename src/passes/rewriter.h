// The driver of all rewrites: one traversal of a program, from its first step to its last.
#pragma once

#include <any>
#include <deque>
#include <optional>
#include <vector>

#include "core/function_ref.h"
#include "passes/passes.h"

namespace falconet {

inline constexpr PrimitiveKinds all_kinds = ~PrimitiveKinds{0};

class Rewriter {
 public:
  struct Rewrite {
    PrimitiveKinds root;  ///< It is given only steps of these kinds.
    /// Gives the value that replaces the step's one output, or nothing to keep the step. The steps
    /// before it have been rewritten already. Steps that nothing reads any more are removed.
    FunctionRef<std::optional<Value>(Rewriter&, const Step&)> function;
  };

  /// The steps that a rewrite emits are offered to the other rewrites in turn, until none matches.
  /// None sees what it has caused itself, so two that undo each other still end.
  static void run_all(Program& program, const PassContext& context,
                      std::span<const Rewrite> rewrites);
  static void run(Program& program, const PassContext& context, Rewrite rewrite) {
    run_all(program, context, {&rewrite, 1});
  }

  const Program& program() const { return program_; }
  const Backend& backend() const { return backend_; }
  Builder& builder() { return builder_; }

  /// Null for an input or a constant. If the current rewrite emitted the step, the pointer lasts
  /// until it emits another.
  const Step* producer(ValueId id) const;

  /// The producer, if it is one of the `Kinds`.
  template <typename... Kinds>
  const Step* producer_if(ValueId id) const {
    const Step* step = producer(id);
    return step != nullptr && step->is<Kinds...>() ? step : nullptr;
  }

  /// The producer, if only one step reads the value, and so can take over its work.
  const Step* sole_producer(ValueId id) const {
    return has_one_reader(id) ? producer(id) : nullptr;
  }
  bool has_one_reader(ValueId id) const { return id < uses_.size() && uses_[id].readers == 1; }
  /// The program's caller counts as every kind. Readers that have been removed may still count.
  PrimitiveKinds reader_kinds(ValueId id) const { return uses_[id].reader_kinds; }
  /// Whether the first value is computed after the second. Both have producers.
  bool is_later(ValueId a, ValueId b) const { return uses_[a].position > uses_[b].position; }

  /// Whether the back end supports all that the current rewrite has emitted.
  bool emitted_steps_are_supported() const;

  /// What a rewrite remembers from step to step. It starts as `State{}` in each traversal.
  template <typename State>
  State& state() {
    for (std::any& each : states_) {
      if (auto* found = std::any_cast<State>(&each)) return *found;
    }
    return states_.emplace_back().emplace<State>();
  }

  /// A value before it was broadcast.
  Value compact_form(ValueId id);
  /// A slice along one axis. A part of a concatenation is that part itself, and a broadcast value
  /// stays compact.
  Value part_of(ValueId id, Index axis, Range indices);

  /// Gives the steps that the current rewrite has emitted the nodes of an earlier step too.
  void absorb_nodes_of(const Step& earlier);
  /// Emits a changed copy of an earlier step, which takes on the current step's nodes too.
  Value emit_again(Step step, std::optional<DType> dtype = {});
  /// Emits a step that does a part of an earlier one's work, under that one's nodes alone.
  Value emit_part(Step step, const Shape& shape);

 private:
  struct Use {
    Step* producer = nullptr;
    std::size_t position = 0;  // Of the producer, among the steps kept.
    Index readers = 0;         // Only those that an output depends on.
    PrimitiveKinds reader_kinds = 0;
    std::optional<ValueId> replacement;
  };

  Rewriter(Program& program, const PassContext& context, std::span<const Rewrite> rewrites);
  void visit(Step& step);
  bool try_rewrite(std::size_t number, Step& step);
  void adopt_emitted_steps(const Step& origin);
  void note_operands(Step& step);
  void add_readers(ValueId id, Index count);
  ValueId resolved(ValueId id) const;
  bool is_live(const Step& step) const;
  void finish();

  Program& program_;
  const Backend& backend_;
  Builder builder_;
  std::span<const Rewrite> rewrites_;
  std::vector<bool> is_running_;  // By rewrite.
  // Steps stay where they are until the end. Meanwhile `program_.steps` holds only those that the
  // current rewrite has emitted.
  std::vector<Step> original_steps_;
  std::deque<Step> new_steps_;
  std::vector<Step*> kept_;
  std::vector<Use> uses_;  // By value.
  std::deque<std::any> states_;
};

}  // namespace falconet
