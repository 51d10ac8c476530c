#include "generation/logits_to_keep.h"

#include <algorithm>
#include <array>
#include <limits>

#include "graph/graph_editing.h"

namespace falconet {
namespace {

// Those that follow a language model's last matmul: a bias, a scale, a soft cap and a cast.
constexpr std::array<std::string_view, 6> elementwise_operators = {"Add",      "Cast", "Div",
                                                                   "Identity", "Mul",  "Tanh"};

// By name: whether the value depends on an input.
std::vector<bool> find_varying(const Graph& graph) {
  std::vector<bool> varies(graph.names.size());
  for (const NameId input : graph.inputs) varies[input] = true;
  for (const GraphNode& node : graph.nodes) {
    bool reads_varying = false;
    for (const NameId name : node.reads()) reads_varying = reads_varying || varies[name];
    for (const NameId name : node.outputs) {
      if (name != omitted) varies[name] = reads_varying;
    }
  }
  return varies;
}

// By name. Being an output counts as a use.
std::vector<int> count_uses(const Graph& graph) {
  std::vector<int> uses(graph.names.size());
  for (const NameId output : graph.outputs) ++uses[output];
  for (const GraphNode& node : graph.nodes) {
    for (const NameId name : node.reads()) ++uses[name];
  }
  return uses;
}

bool is_scalar_or_vector(const Graph& graph, NameId name) {
  return std::any_of(graph.initializers.begin(), graph.initializers.end(), [&](const auto& each) {
    return each.name == name && each.tensor.type.shape.rank() <= 1;
  });
}

// The position of the matmul by weights that `value` comes from, if the nodes between them treat
// every token alike and on its own, and nothing else reads their results.
std::optional<std::size_t> find_head(const Graph& graph, NameId value) {
  const std::vector varies = find_varying(graph);
  const std::vector uses = count_uses(graph);
  for (std::size_t position = graph.nodes.size(); position-- > 0;) {
    const GraphNode& node = graph.nodes[position];
    if (node.outputs.size() != 1 || node.outputs[0] != value) continue;
    const auto is_varying = [&](NameId name) { return name != omitted && varies[name]; };
    if (uses[value] != 1 || std::ranges::count_if(node.inputs, is_varying) != 1) break;
    value = *std::ranges::find_if(node.inputs, is_varying);
    const std::string& type = node.info.op_type;
    if ((type == "MatMul" || type == "MatMulNBits") && value == node.inputs[0]) return position;
    const auto is_alike_for_all_tokens = [&](NameId name) {
      return name == value || is_scalar_or_vector(graph, name);
    };
    if (std::ranges::count(elementwise_operators, type) == 0 ||
        !std::ranges::all_of(node.inputs, is_alike_for_all_tokens)) {
      break;
    }
  }
  return std::nullopt;
}

// hidden[..., logits_start:, :]
void slice_before(ModelFile& file, std::size_t head) {
  constexpr std::int64_t end = std::numeric_limits<std::int64_t>::max();
  constexpr std::int64_t token_axis = -2;
  Graph& graph = file.graph;
  const NameId start =
      add_input(file, {std::string(logits_start_input), DType::i64, std::vector{Dimension{1}}});
  const NameId kept = add_name(graph, "last_tokens");
  const std::vector bounds = {std::exchange(graph.nodes[head].inputs[0], kept), start,
                              add_integer(graph, "last_tokens/end", end),
                              add_integer(graph, "last_tokens/axis", token_axis)};
  graph.nodes.insert(graph.nodes.begin() + static_cast<Index>(head),
                     make_node(graph, "Slice", bounds, kept));
}

}  // namespace

void add_logits_to_keep(ModelFile& file) {
  const std::vector<std::string>& names = file.graph.names;
  if (std::ranges::count(names, logits_to_keep_input) > 0) return;
  const auto logits = static_cast<NameId>(std::ranges::find(names, logits_output) - names.begin());
  if (const std::optional head = find_head(file.graph, logits)) slice_before(file, *head);
}

}  // namespace falconet
