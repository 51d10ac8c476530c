#include "runtime/schedule.h"

#include <algorithm>

namespace falconet {

Schedule::Schedule(const Graph& source, std::vector<NameId> wanted)
    : graph(source),
      outputs(std::move(wanted)),
      read_from(source.names.size()),
      read_until(source.names.size()),
      is_output(source.names.size()),
      initializers(source.names.size()) {
  for (const NameId output : outputs) is_output[output] = true;
  std::vector<bool> needed = is_output;
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    const auto is_needed = [&](NameId name) { return name != omitted && needed[name]; };
    if (std::none_of(node->outputs.begin(), node->outputs.end(), is_needed)) continue;
    for (const NameId name : node->reads()) needed[name] = true;
    // Opening the model made sure that every operator exists.
    entries.push_back({&*node, find_operator(node->domain, node->info.op_type)->lower});
  }
  std::reverse(entries.begin(), entries.end());

  for (std::size_t entry = 0; entry < entries.size(); ++entry) {
    for (const NameId name : entries[entry].node->reads()) {
      if (std::exchange(read_until[name], entry + 1) == 0) read_from[name] = entry;
    }
  }
  const auto is_wanted = [&](NameId name) { return name != omitted && is_output[name]; };
  for (std::size_t entry = 0; entry < entries.size(); ++entry) {
    if (std::ranges::any_of(entries[entry].node->outputs, is_wanted)) writers.push_back(entry);
  }
  for (const Initializer& initializer : graph.initializers) {
    initializers[initializer.name] = &initializer.tensor;
  }
}

void Schedule::leave_given_sequences_to_runtime() {
  std::vector<bool> is_given(graph.names.size());
  std::vector<bool> is_edited(graph.names.size());
  for (const NameId name : graph.inputs) is_given[name] = true;
  for (const NameId name : graph.captures) is_given[name] = true;
  for (auto& [node, lower] : entries) {
    if (!node->domain.empty() || node->inputs.empty() || node->inputs[0] == omitted ||
        node->outputs.size() != 1 || !is_given[node->inputs[0]]) {
      continue;
    }
    const std::string& kind = node->info.op_type;
    if (kind == "SequenceInsert" || kind == "SequenceErase" ||
        (kind == "Identity" && is_edited[node->inputs[0]])) {
      is_given[node->outputs[0]] = is_edited[node->outputs[0]] = true;
    } else if (kind != "SequenceAt" && kind != "SequenceLength") {
      continue;
    }
    lower = nullptr;
  }
}

}  // namespace falconet
