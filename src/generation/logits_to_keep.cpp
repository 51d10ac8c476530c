#include "generation/logits_to_keep.h"

#include <algorithm>
#include <array>
#include <limits>

#include "runtime/model_access.h"

namespace falconet {
namespace {

// The first version in which Slice takes its bounds as inputs, and a negative axis.
constexpr std::int64_t slice_opset = 11;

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

NameId add_name(Graph& graph, std::string_view name) {
  graph.names.emplace_back(name);
  return graph.names.size() - 1;
}

// `value` must last for ever.
NameId add_integer(Graph& graph, std::string_view name, const std::int64_t& value) {
  const Bytes bytes{std::as_bytes(std::span(&value, 1))};
  graph.initializers.push_back({add_name(graph, name), {{DType::i64, {1}}, bytes}});
  return graph.initializers.back().name;
}

// hidden[..., -num_logits_to_keep:, :]
void slice_before(ModelFile& file, std::size_t head) {
  static constexpr std::int64_t end = std::numeric_limits<std::int64_t>::max();
  static constexpr std::int64_t token_axis = -2;
  Graph& graph = file.graph;
  const NameId count = add_name(graph, logits_to_keep_input);
  graph.inputs.push_back(count);
  file.inputs.push_back({graph.names[count], DType::i64, std::vector{Dimension{1}}});

  const auto add_node = [&](const char* type, const char* name, std::vector<NameId> inputs) {
    GraphNode node{};
    node.info = {name, type};
    node.opset = slice_opset;
    node.inputs = std::move(inputs);
    node.outputs = {add_name(graph, name)};
    return graph.nodes.insert(graph.nodes.begin() + head++, std::move(node))->outputs[0];
  };
  const NameId start = add_node("Neg", "last_tokens/start", {count});
  const NameId kept =
      add_node("Slice", "last_tokens",
               {graph.nodes[head].inputs[0], start, add_integer(graph, "last_tokens/end", end),
                add_integer(graph, "last_tokens/axis", token_axis)});
  graph.nodes[head].inputs[0] = kept;
}

}  // namespace

Model with_logits_to_keep(const Model& model) {
  const ModelFile& original = ModelAccess::file(model);
  const std::vector<std::string>& names = original.graph.names;
  if (std::ranges::count(names, logits_to_keep_input) > 0) return model;
  const auto logits = static_cast<NameId>(std::ranges::find(names, logits_output) - names.begin());
  const std::optional head = find_head(original.graph, logits);
  if (!head) return model;
  ModelFile file = original;  // The copy shares the weights.
  slice_before(file, *head);
  return ModelAccess::of(std::move(file));
}

}  // namespace falconet
