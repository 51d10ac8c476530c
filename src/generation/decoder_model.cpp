#include "generation/decoder_model.h"

#include <algorithm>

#include "generation/length_switches.h"
#include "generation/logits_to_keep.h"
#include "graph/graph_editing.h"
#include "runtime/carried_state.h"
#include "runtime/model_access.h"

namespace falconet {
namespace {

constexpr std::size_t total_length_input = 6;  // Of GroupQueryAttention, like the next.
constexpr std::size_t attention_bias_input = 10;

std::optional<std::size_t> find_input(const ModelFile& file, std::string_view name) {
  const auto found = std::ranges::find(file.inputs, name, &ValueInfo::name);
  if (found == file.inputs.end()) return std::nullopt;
  return found - file.inputs.begin();
}

bool is_group_query_attention(const GraphNode& node) {
  return node.info.op_type == "GroupQueryAttention" && node.inputs.size() > total_length_input;
}

// Whether there is attention, and all of it keeps caches of a fixed size.
bool has_only_sliding_caches(const Graph& graph) {
  const auto slides = [](const GraphNode& node) {
    const auto* flag = std::get_if<std::int64_t>(node.find_attribute("sliding_window_cache"));
    return flag != nullptr && *flag != 0;
  };
  const auto layers = std::ranges::count_if(graph.nodes, is_group_query_attention);
  return layers > 0 && std::ranges::count_if(graph.nodes, slides) == layers;
}

// Whether the model uses the mask only to count tokens, and nothing else has a column for each.
bool only_counts_tokens(const ModelFile& file, std::size_t mask) {
  const ValueInfo& declared = file.inputs[mask];
  if ((declared.dtype != DType::i64 && declared.dtype != DType::i32) || !declared.shape ||
      declared.shape->size() != 2 || declared.shape->back().size) {
    return false;
  }
  return std::ranges::all_of(file.graph.nodes, [&](const GraphNode& node) {
    if (is_group_query_attention(node) && node.inputs.size() > attention_bias_input &&
        node.inputs[attention_bias_input] != omitted) {
      return false;
    }
    return node.info.op_type == "ReduceSum" || node.info.op_type == "Shape" ||
           std::ranges::count(node.reads(), file.graph.inputs[mask]) == 0;
  });
}

// The mask's shape becomes data, and each GroupQueryAttention is told the capacity as its total
// length, which then sizes its present. The mask itself can be one element that holds its sum.
void make_length_data(ModelFile& file, NameId mask) {
  Graph& graph = file.graph;
  const auto add_vector = [&](std::string_view name, std::int64_t size) {
    return add_input(file, {std::string(name), DType::i64, std::vector{Dimension{size}}});
  };
  const NameId capacity = add_vector(capacity_input, 1);
  const NameId shape = add_vector(mask_shape_input, 2);
  for (GraphNode& node : graph.nodes) {
    if (is_group_query_attention(node)) node.inputs[total_length_input] = capacity;
    if (node.info.op_type != "Shape" || node.inputs != std::vector{mask}) continue;
    const auto bound = [&](const char* name, std::int64_t otherwise) {
      const auto* given = std::get_if<std::int64_t>(node.find_attribute(name));
      return add_integer(graph, name, given != nullptr ? *given : otherwise);
    };
    node =
        make_node(graph, "Slice", {shape, bound("start", 0), bound("end", 2)}, node.outputs.at(0));
  }
}

}  // namespace

DecoderModel::DecoderModel(const Model& original, const GeneratorOptions& options)
    : model(original) {
  ModelFile file = ModelAccess::file(original);  // The copy shares the weights.
  SessionOptions pairing = options.session;
  pairing.auto_state = true;
  other_state = find_state_pairs(file, pairing);
  const std::vector found = find_growing_caches(file, other_state);
  for (const KvCache& cache : found) {
    ValueInfo& input = file.inputs[cache.input];
    const auto pair = std::ranges::find(other_state, input.name, &StatePair::input);
    caches.push_back(*pair);
    other_state.erase(pair);
    const auto token_axis = input.shape->begin() + cache.token_axis;
    std::rotate(input.shape->begin(), token_axis, token_axis + 1);
  }

  const auto all_caches = [&](KvCache::Update update) {
    return !found.empty() &&
           std::ranges::count(found, update, &KvCache::update) == std::ssize(found);
  };
  const std::optional mask = find_input(file, mask_input);
  if (mask) switch_lengths = switch_by_text_length(file, file.graph.inputs[*mask]);
  const bool takes_lengths = all_caches(KvCache::Update::at_length) ||
                             (found.empty() && has_only_sliding_caches(file.graph));
  if (mask && takes_lengths && only_counts_tokens(file, *mask)) {
    cache_shape = CacheShape::capacity;
    make_length_data(file, file.graph.inputs[*mask]);
  } else if (mask && all_caches(KvCache::Update::append) && other_state.empty() &&
             find_input(file, "position_ids")) {
    cache_shape = CacheShape::left_padded;
  }
  store_token_major(file.graph, found);
  add_logits_to_keep(file);
  model = ModelAccess::of(std::move(file));
}

}  // namespace falconet
