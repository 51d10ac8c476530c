// Merges a Lookup or a CombineBytes into the step whose bytes only it reads.
#include "passes/passes.h"

namespace falconet {
namespace {

// An empty table changes nothing.
Lookup followed_by(Lookup first, const Lookup& second) {
  if (first.table.empty()) return second;
  for (std::uint8_t& entry : first.table) entry = second.table[entry];
  return first;
}

// The step behind an input of `reader`, if that reads it alone.
std::optional<std::size_t> sole_source(const Dataflow& flow, const Step& reader,
                                       std::size_t input) {
  const ValueId value = reader.inputs[input];
  if (!flow.has_one_reader(value) || flow.producer(value) == Dataflow::nobody) return std::nullopt;
  return flow.producer(value);
}

bool is_open_product(const Step& step) {
  const IntegerEpilogue* ending = integer_epilogue_of(step.primitive);
  return ending != nullptr && !ending->combine;
}

std::optional<Step> with_lookup(const Program& program, const Dataflow& flow, const Step& step) {
  const std::optional source = sole_source(flow, step, 0);
  if (!source) return std::nullopt;
  Step merged = program.steps[*source];
  Lookup* first = is_open_product(merged) ? &integer_epilogue_of(merged.primitive)->lookup
                                          : std::get_if<Lookup>(&merged.primitive);
  if (first == nullptr) return std::nullopt;
  *first = followed_by(*first, *step.as<Lookup>());
  return merged;
}

// Of two products the later is best, as the other is ready by the time it runs.
std::optional<Step> with_combine(const Program& program, const Dataflow& flow, const Step& step) {
  std::array<std::optional<std::size_t>, 2> products;
  for (std::size_t side = 0; side < 2; ++side) {
    const std::optional source = sole_source(flow, step, side);
    if (source && is_open_product(program.steps[*source])) products.at(side) = source;
  }
  if (!products[0] && !products[1]) return std::nullopt;
  const std::size_t side = products[0] < products[1] ? 1 : 0;
  CombineBytes combine = *step.as<CombineBytes>();
  if (side == 1) {
    std::swap(combine.zero_points[0], combine.zero_points[1]);
    std::swap(combine.scales[0], combine.scales[1]);
  }
  Step merged = program.steps[*products.at(side)];
  integer_epilogue_of(merged.primitive)->combine = combine;
  merged.inputs.push_back(step.inputs[1 - side]);
  return merged;
}

}  // namespace

void fuse_integer_endings(Program& program, const PassContext& /*context*/) {
  std::optional<Dataflow> flow;
  for (Step& step : program.steps) {
    if (!step.as<Lookup>() && !step.as<CombineBytes>()) continue;
    if (!flow) flow.emplace(program);
    std::optional merged =
        step.as<Lookup>() ? with_lookup(program, *flow, step) : with_combine(program, *flow, step);
    if (!merged) continue;
    merged->outputs = step.outputs;
    merged->absorb_nodes(step);
    step = std::move(*merged);
  }
}

}  // namespace falconet
