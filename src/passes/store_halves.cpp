// Keeps the tensors between convolutions in float16, where the session permits that precision.
//
// Going backward, each value learns whether a convolution will read it, directly or through steps
// that can pass halves on. Going forward, those values become float16 whose producers can write
// that, and a cast goes before each reader that cannot take what it finds. What a normalization, a
// softmax or the like reads is rounded only if its convolution would otherwise have to compute in
// float32.
#include <algorithm>
#include <map>
#include <utility>

#include "passes/passes.h"

namespace falconet {
namespace {

enum class Demand : std::uint8_t {
  none,
  tolerated,  // It reaches a convolution, but by a reader that gains nothing from halves.
  wanted,
};

class HalfStorage {
 public:
  HalfStorage(Program& program, const PassContext& context)
      : program_(program),
        demands_(program.values.size()),
        is_output_(program.values.size()),
        is_halved_(program.values.size()) {
    const CompileContext compile{context.build.constants(), context.build, context.build.deadline(),
                                 context.threads};
    for (const Step& step : program.steps) {
      if (!may_change(step)) {
        uses_.push_back(HalfUse::none);
      } else {
        uses_.push_back(is_logical(step.primitive)
                            ? HalfUse::alike
                            : context.backend.half_use(program, step, compile));
      }
    }
  }

  void run() {
    for (const ValueId output : program_.outputs) is_output_[output] = true;
    is_read_in_full_ = is_output_;
    for (std::size_t number = uses_.size(); number-- > 0;) {
      pass_demand(program_.steps[number], uses_[number]);
    }
    std::vector<Step> steps = std::exchange(program_.steps, {});
    for (std::size_t number = 0; number < steps.size(); ++number) {
      retype(steps[number], uses_[number]);
      program_.steps.push_back(std::move(steps[number]));
    }
  }

 private:
  // An expression needs room for a cast of each operand, and for one of its result.
  bool may_change(const Step& step) const {
    const Map* map = step.as<Map>();
    const Expression* expression = map != nullptr ? &map->expression : epilogue_of(step.primitive);
    return program_.dtype(step.outputs[0]) == DType::f32 &&
           (expression == nullptr || expression->size() + step.inputs.size() < max_instructions);
  }

  // A step that converts as it goes loses nothing by writing float32.
  bool would_write_halves(const Step& step, HalfUse use) const {
    const ValueId result = step.outputs[0];
    const bool computes_in_its_type = use == HalfUse::alike && step.is<Conv>();
    return use != HalfUse::none && (computes_in_its_type || !is_read_in_full_[result]) &&
           demands_[result] >= (use == HalfUse::any ? Demand::wanted : Demand::tolerated);
  }

  void demand(ValueId value, Demand level) {
    if (!is_output_[value]) demands_[value] = std::max(demands_[value], level);
  }

  void pass_demand(const Step& step, HalfUse use) {
    if (use == HalfUse::none || (!step.is<Conv>() && is_read_in_full_[step.outputs[0]])) {
      for (const ValueId input : step.inputs) is_read_in_full_[input] = true;
    }
    if (use == HalfUse::none) return;
    const Demand result = demands_[step.outputs[0]];
    if (!step.is<Conv>()) {
      for (const ValueId input : step.inputs) {
        demand(input, step.is<Map>() ? std::min(result, Demand::tolerated) : result);
      }
      return;
    }
    const bool writes_halves = would_write_halves(step, use);
    demand(step.inputs[0],
           writes_halves || use == HalfUse::any ? Demand::wanted : Demand::tolerated);
    if (!writes_halves) return;
    // A residual is added in registers if it has the output's type.
    for (const ValueId input : std::span(step.inputs).subspan(gemm_input_count)) {
      demand(input, Demand::wanted);
    }
  }

  // The inputs that must have the output's type.
  static std::span<ValueId> inputs_like_output(Step& step, HalfUse use) {
    if (use == HalfUse::any) return {};
    const std::span<ValueId> inputs = step.inputs;
    return use == HalfUse::alike && step.is<Conv>() ? inputs.first(1) : inputs;
  }

  void retype(Step& step, HalfUse use) {
    const auto is_halved = [&](ValueId value) -> bool { return is_halved_[value]; };
    const bool only_passes_on = !step.is<Conv, Map>();
    const bool writes_halves = would_write_halves(step, use) &&
                               (!only_passes_on || std::ranges::any_of(step.inputs, is_halved));
    for (ValueId& input : inputs_like_output(step, use)) {
      if (is_halved(input) != writes_halves) input = converted(input, step);
    }
    if (writes_halves) {
      is_halved_[step.outputs[0]] = true;
      program_.values[step.outputs[0]].type.dtype = DType::f16;
    }
    if (auto* map = std::get_if<Map>(&step.primitive)) {
      const auto dtype_of_input = [&](std::size_t input) {
        return program_.dtype(step.inputs[input]);
      };
      map->expression =
          with_stored_types(map->expression, dtype_of_input, program_.dtype(step.outputs[0]));
    }
  }

  // The value in the other of the two types. Each partition makes its own.
  ValueId converted(ValueId value, const Step& reader) {
    const auto [entry, is_new] = converted_.try_emplace({value, reader.partition});
    if (is_new) {
      const DType from = program_.dtype(value);
      const DType to = is_halved_[value] ? DType::f32 : DType::f16;
      entry->second = program_.add_value({.type = {to, program_.shape(value)}});
      program_.steps.push_back({Map{{{Op::operand, from}, {Op::cast, to}}},
                                {value},
                                {entry->second},
                                reader.nodes,
                                reader.partition});
    }
    return entry->second;
  }

  Program& program_;
  std::vector<HalfUse> uses_;  // For each step.
  std::vector<Demand> demands_;
  std::vector<bool> is_output_;
  // Whether it reaches a step that takes only float32, or an output, other than through a Conv.
  std::vector<bool> is_read_in_full_;
  std::vector<bool> is_halved_;  // Not set for what the model itself has in float16.
  std::map<std::pair<ValueId, int>, ValueId> converted_;
};

}  // namespace

void store_halves(Program& program, const PassContext& context) {
  HalfStorage(program, context).run();
}

}  // namespace falconet
