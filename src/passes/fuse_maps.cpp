// Merges each Map into the one that alone reads it, so that the values between stay in the cache.
#include <algorithm>

#include "passes/passes.h"

namespace falconet {
namespace {

constexpr std::size_t nobody = Dataflow::nobody;

// For each step, the last step of its group, or nobody. A Map joins a group that holds all its
// readers, so nothing is computed twice.
std::vector<std::size_t> form_groups(const Program& program, const Backend& backend) {
  const Dataflow flow(program);
  std::vector<std::size_t> root(program.steps.size(), nobody);
  std::vector<std::size_t> size(program.steps.size());
  for (std::size_t step = program.steps.size(); step-- > 0;) {
    const auto* map = program.steps[step].as<Map>();
    if (map == nullptr || !backend.traits(program, program.steps[step]).fuses) continue;
    const std::span readers = flow.readers(program.steps[step].outputs[0]);
    const auto root_of = [&](std::size_t reader) {
      return reader == nobody ? nobody : root[reader];
    };
    const std::size_t group = root_of(readers.front());
    const std::size_t added = map->expression.size() - 1;  // Its result replaces an operand.
    const bool joins = group != nobody && size[group] + added <= max_instructions &&
                       std::all_of(readers.begin(), readers.end(),
                                   [&](std::size_t reader) { return root_of(reader) == group; });
    root[step] = joins ? group : step;
    size[root[step]] += joins ? added : added + 1;
  }
  return root;
}

// One group's expression, growing a member at a time.
class Group {
 public:
  void add(const Step& member) {
    SmallVector<std::size_t, max_instructions> places;
    for (Instruction instruction : member.as<Map>()->expression) {
      if (instruction.op == Op::operand) {
        places.push_back(read(member.inputs[instruction.arguments[0]], instruction.dtype));
        continue;
      }
      for (std::size_t i = 0; i < argument_count(instruction.op); ++i) {
        instruction.arguments.at(i) = places[instruction.arguments.at(i)];
      }
      places.push_back(expression_.size());
      expression_.push_back(instruction);
    }
    known_.emplace_back(member.outputs[0], places.back());
    step_.outputs = member.outputs;
    step_.absorb_nodes(member);
  }

  Step finish() {
    step_.primitive = Map{{expression_.begin(), expression_.end()}};
    return std::move(step_);
  }

 private:
  std::size_t read(ValueId value, DType dtype) {
    for (const auto& [known, place] : known_) {
      if (known == value) return place;
    }
    known_.emplace_back(value, expression_.size());
    expression_.push_back({.op = Op::operand, .dtype = dtype, .arguments = {step_.inputs.size()}});
    step_.inputs.push_back(value);
    return expression_.size() - 1;
  }

  Step step_;
  SmallVector<Instruction, max_instructions> expression_;
  // Values, and their instructions.
  SmallVector<std::pair<ValueId, std::size_t>, max_instructions> known_;
};

}  // namespace

void fuse_maps(Program& program, const PassContext& context) {
  const std::vector<std::size_t> roots = form_groups(program, context.backend);
  std::vector<SmallVector<std::size_t, 4>> members(roots.size());  // By root.
  for (std::size_t step = 0; step < roots.size(); ++step) {
    if (roots[step] == nobody) continue;
    members[roots[step]].push_back(step);
    if (roots[step] != step) continue;
    Group group;
    for (const std::size_t member : members[step]) group.add(program.steps[member]);
    program.steps[step] = group.finish();
  }
  remove_dead_steps(program);
}

}  // namespace falconet
