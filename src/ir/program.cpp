#include "ir/program.h"

#include <algorithm>
#include <numeric>

namespace falconet {

void Step::absorb_nodes(const Step& other) {
  for (const NodeInfo* node : other.nodes) {
    if (nodes.size() >= max_nodes) return;
    if (std::find(nodes.begin(), nodes.end(), node) == nodes.end()) nodes.push_back(node);
  }
}

Dataflow::Dataflow(const Program& program)
    : producers_(program.values.size(), nobody), starts_(program.values.size() + 1) {
  const auto for_each_use = [&](auto visit) {
    for (const ValueId output : program.outputs) visit(output, nobody);
    for (std::size_t step = program.steps.size(); step-- > 0;) {
      for (const ValueId input : program.steps[step].inputs) visit(input, step);
    }
  };
  for_each_use([&](ValueId value, std::size_t /*step*/) { ++starts_[value]; });
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  readers_.resize(starts_.back());
  for_each_use([&](ValueId value, std::size_t step) { readers_[--starts_[value]] = step; });

  for (std::size_t step = 0; step < program.steps.size(); ++step) {
    for (const ValueId output : program.steps[step].outputs) producers_[output] = step;
  }
}

std::size_t region_end(std::span<const Step> steps, std::size_t first) {
  std::size_t end = first + 1;
  if (steps[first].partition == 0) return end;
  while (end < steps.size() && steps[end].partition >= steps[end - 1].partition) ++end;
  return end;
}

std::vector<std::optional<std::size_t>> find_carried_inputs(const Program& program) {
  const std::size_t inputs = program.inputs.size();
  std::vector<std::optional<std::size_t>> sources(program.outputs.size());
  std::vector<int> readers(inputs);
  for (const Step& step : program.steps) {
    for (std::size_t i = 0; i < step.inputs.size(); ++i) {
      const ProgramValue& from = program.values[step.inputs[i]];
      if (from.constant || from.view.buffer >= inputs) continue;
      ++readers[from.view.buffer];
      if (!step.is<Raster>()) continue;
      const View& to = program.values[step.outputs[i]].view;
      if (program.buffers[to.buffer].kind == Buffer::Kind::output &&
          to.offset == from.view.offset &&
          same_strides(from.type.shape, to.strides, from.view.strides)) {
        sources[to.buffer - inputs] = from.view.buffer;
      }
    }
  }
  for (std::optional<std::size_t>& source : sources) {
    if (source && readers[*source] > 1) source.reset();
  }
  return sources;
}

void remove_dead_steps(Program& program) {
  std::vector<std::uint8_t> needed(program.values.size());
  for (const ValueId output : program.outputs) needed[output] = 1;
  bool some_are_dead = false;
  for (auto step = program.steps.rbegin(); step != program.steps.rend(); ++step) {
    std::uint8_t is_needed = 0;
    for (const ValueId output : step->outputs) is_needed |= needed[output];
    for (const ValueId input : step->inputs) needed[input] |= is_needed;
    if (is_needed != 0) continue;
    step->outputs.clear();
    some_are_dead = true;
  }
  if (some_are_dead)
    std::erase_if(program.steps, [](const Step& step) { return step.outputs.empty(); });
}

}  // namespace falconet
