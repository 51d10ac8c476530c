#include "passes/unroll.h"

#include <algorithm>
#include <unordered_map>

#include "core/limits.h"

namespace falconet {
namespace {

// Where a value is computed. A step is in the latest zone of its inputs.
enum class Zone : std::uint8_t { before, layer, after };

class Unroller {
 public:
  Unroller(Program& program, const Repetition& repetition, BuildContext& context)
      : program_(program),
        repetition_(repetition),
        context_(context),
        rolled_(std::exchange(program.values, {})),
        copies_(rolled_.size(), Dataflow::nobody) {}

  void run() {
    std::vector<Step> steps = std::exchange(program_.steps, {});
    const auto [before, layer, after] = sort_into_zones(steps);
    const std::size_t layers = repetition_.nodes.size();
    program_.steps.reserve(before.size() + layers * layer.size() + after.size());
    // Layout adds a value for each copy that it makes, and most steps make none.
    program_.values.reserve(program_.steps.capacity() * 5 / 4 + layers * varying_.size() +
                            2 * (program_.inputs.size() + program_.outputs.size()));

    for (ValueId& input : program_.inputs) input = copy_of(input);
    for (Step* step : before) add(std::move(*step));
    const std::vector members = number_members(layer);
    for (std::size_t number = 0; number < layers; ++number) {
      follow_links(number);
      add_layer(number, layer, members);
    }
    follow_links(layers);
    for (Step* step : after) add(std::move(*step));
    program_.outputs.resize(program_.outputs.size() - repetition_.sources);
    for (ValueId& output : program_.outputs) output = copy_of(output);
  }

 private:
  // A constant that differs by layer, and what it is in each.
  struct Varying {
    ValueId value;
    std::span<const ConstantPtr> in_layers;
  };

  std::array<std::vector<Step*>, 3> sort_into_zones(std::span<Step> steps) {
    std::vector<Zone> zones(rolled_.size(), Zone::before);
    const auto zone_of = [&](ValueId value) {
      const ConstantPtr& constant = rolled_[value].constant;
      if (zones[value] == Zone::before && constant && constant->differs_by_layer) {
        varying_.push_back({value, context_.constants().in_layers(*constant, context_)});
        zones[value] = Zone::layer;
      }
      return zones[value];
    };
    for (const Repetition::Link& link : repetition_.links) {
      zones[link.placeholder] = link.enters ? Zone::layer : Zone::after;
      zone_of(repetition_.source_of(link, program_));
    }
    std::array<std::vector<Step*>, 3> sorted;
    for (Step& step : steps) {
      Zone zone = Zone::before;
      for (const ValueId input : step.inputs) zone = std::max(zone, zone_of(input));
      for (const ValueId output : step.outputs) zones[output] = zone;
      sorted.at(static_cast<std::size_t>(zone)).push_back(&step);
    }
    return sorted;
  }

  // For each node of each step in turn: its number within a layer, or nobody if it is in none.
  std::vector<std::size_t> number_members(std::span<Step* const> layer) const {
    std::unordered_map<const NodeInfo*, std::size_t> numbers;
    for (const NodeInfo* node : repetition_.nodes[0]) numbers.emplace(node, numbers.size());
    std::vector<std::size_t> members;
    for (const Step* step : layer) {
      for (const NodeInfo* node : step->nodes) {
        const auto found = numbers.find(node);
        members.push_back(found != numbers.end() ? found->second : Dataflow::nobody);
      }
    }
    return members;
  }

  // All at once, since a layer may hand on one of its own placeholders.
  void follow_links(std::size_t when) {
    const auto links =
        std::ranges::equal_range(repetition_.links, when, {}, &Repetition::Link::when);
    SmallVector<ValueId, 16> values;
    for (const auto& link : links) values.push_back(copy_of(repetition_.source_of(link, program_)));
    for (std::size_t i = 0; i < values.size(); ++i) copies_[links[i].placeholder] = values[i];
  }

  void add_layer(std::size_t number, std::span<Step* const> layer,
                 std::span<const std::size_t> members) {
    for (const auto& [value, in_layers] : varying_) {
      copies_[value] = program_.add_value({rolled_[value].type, in_layers[number]});
    }
    auto member = members.begin();
    for (const Step* step : layer) {
      for (const NodeInfo*& node : add(*step).nodes) {
        if (*member != Dataflow::nobody) node = repetition_.nodes[number][*member];
        ++member;
      }
    }
    check_limit(&Limits::nodes, std::ssize(program_.values), "the plan");
  }

  template <typename SomeStep>
  Step& add(SomeStep&& original) {
    Step& step = program_.steps.emplace_back(std::forward<SomeStep>(original));
    for (ValueId& input : step.inputs) input = copy_of(input);
    for (ValueId& output : step.outputs) {
      const ValueId copy = program_.add_value({rolled_[output].type});
      copies_[std::exchange(output, copy)] = copy;
    }
    return step;
  }

  // Inputs and constants are copied when they are first read.
  ValueId copy_of(ValueId value) {
    ValueId& copy = copies_[value];
    if (copy == Dataflow::nobody) copy = program_.add_value(ProgramValue(rolled_[value]));
    return copy;
  }

  Program& program_;
  const Repetition& repetition_;
  BuildContext& context_;
  std::vector<ProgramValue> rolled_;
  std::vector<ValueId> copies_;  // By rolled value: its latest copy.
  std::vector<Varying> varying_;
};

}  // namespace

void unroll(Program& program, const Repetition& repetition, BuildContext& context) {
  Unroller(program, repetition, context).run();
  remove_dead_steps(program);  // Nothing may read what the last layer hands on.
}

}  // namespace falconet
