// A straight line of primitives over values of concrete shapes: what passes rewrite.
#pragma once

#include <span>
#include <vector>

#include "core/small_vector.h"
#include "falconet/run_options.h"
#include "ir/constant.h"
#include "ir/primitive.h"
#include "ir/view.h"

namespace falconet {

using ValueId = std::size_t;
using ValueIds = SmallVector<ValueId, 4>;
using NodeList = SmallVector<const NodeInfo*, 4>;

struct ProgramValue {
  TensorType type{};
  ConstantPtr constant{};  ///< Set if the value is known when planning. No step produces it then.
  View view{};             ///< Set by the layout pass.
};

struct Step {
  /// Each link of a chain that folds into one step copies the list of nodes, so it must be short.
  static constexpr std::size_t max_nodes = 128;

  Primitive primitive;
  ValueIds inputs;
  ValueIds outputs;
  /// The model's nodes whose work this step does, the main one first.
  NodeList nodes;
  /// Zero where all threads share the step. Steps with another number run on one thread, beside
  /// those of the other numbers: see `region_end`.
  int partition = 0;

  template <typename Kind>
  const Kind* as() const {
    return std::get_if<Kind>(&primitive);
  }

  template <typename... Kinds>
  bool is() const {
    return (kind_of(primitive) & kinds<Kinds...>) != 0;
  }

  /// Adds the nodes of a step that has been merged into this one, as far as there is room.
  void absorb_nodes(const Step& other);
};

struct Buffer {
  enum class Kind : std::uint8_t { input, output, arena };

  Kind kind = Kind::arena;
  std::size_t bytes = 0;
  std::size_t arena_offset = 0;  ///< Set by the memory planner.
};

/// Until the layout pass, each value is written once and has no strides. After it, logical steps
/// are gone, and every operand but a constant is a view of a buffer.
struct Program {
  std::vector<ProgramValue> values;
  std::vector<Step> steps;
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;

  /// Whether the model fixes the sizes within a sample. If not, they must not steer how weights
  /// are packed, or a new size would pack them again.
  bool sizes_are_fixed = false;
  /// Whether more of the model follows, which may read the outputs in any way.
  bool has_successor = false;

  /// One for each input, then one for each output, all dense; then those in the arena.
  std::vector<Buffer> buffers;
  std::size_t arena_bytes = 0;

  std::vector<std::shared_ptr<const MemoryCharge>> charges;  ///< See Builder::charge.

  ValueId add_value(ProgramValue&& value) {
    values.push_back(std::move(value));
    return values.size() - 1;
  }

  const TensorType& type(ValueId value) const { return values[value].type; }
  const Shape& shape(ValueId value) const { return values[value].type.shape; }
  DType dtype(ValueId value) const { return values[value].type.dtype; }
  const ConstantPtr& constant(ValueId value) const { return values[value].constant; }
};

/// Who writes and who reads each value of a program, as step numbers.
class Dataflow {
 public:
  static constexpr std::size_t nobody = static_cast<std::size_t>(-1);

  explicit Dataflow(const Program& program);

  std::size_t producer(ValueId value) const { return producers_[value]; }
  /// Once for each use. The program's caller, who reads the outputs, appears as `nobody`.
  std::span<const std::size_t> readers(ValueId value) const {
    return std::span(readers_).subspan(starts_[value], starts_[value + 1] - starts_[value]);
  }
  bool has_one_reader(ValueId value) const { return readers(value).size() == 1; }

 private:
  std::vector<std::size_t> producers_;
  std::vector<std::size_t> starts_;
  std::vector<std::size_t> readers_;
};

/// A parallel region is a run of steps in partitions 1, 2 and so on. No partition reads what
/// another writes, so threads meet only at its end. A step that is in no partition is a region by
/// itself.
std::size_t region_end(std::span<const Step> steps, std::size_t first);

/// For each output of a program that is laid out: the input, if any, whose only reader copies it to
/// the same places in that output. The two can then share their memory.
std::vector<std::optional<std::size_t>> find_carried_inputs(const Program& program);

/// Removes the steps that no output depends on.
void remove_dead_steps(Program& program);

}  // namespace falconet
