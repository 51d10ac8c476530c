#include "runtime/kv_caches.h"

#include <algorithm>

#include "graph/graph_editing.h"

namespace falconet {
namespace {

using Update = KvCache::Update;

// An operator that gives caches. Its keys come first, and then its values.
struct CacheOperator {
  std::string_view domain;
  std::string_view type;
  std::size_t first_input;
  std::size_t first_output;
  std::size_t caches;
  Update update;
};

constexpr CacheOperator cache_operators[] = {
    {"", "Attention", 4, 1, 2, Update::append},
    {"", "Concat", 0, 0, 1, Update::append},
    {"", "TensorScatter", 0, 0, 1, Update::other},
    {"com.microsoft", "GroupQueryAttention", 3, 1, 2, Update::at_length},
    {"com.microsoft", "MultiHeadAttention", 6, 1, 2, Update::append},
    {"com.microsoft", "SparseAttention", 3, 1, 2, Update::other},
};

Index integer_attribute(const GraphNode& node, std::string_view name, Index otherwise) {
  const auto* value = std::get_if<std::int64_t>(node.find_attribute(name));
  return value != nullptr ? *value : otherwise;
}

// A value, and how another is made from it.
struct Past {
  NameId name;
  Update update;
  Index axis;
};

class CacheTracer {
 public:
  explicit CacheTracer(const Graph& graph) : producers_(graph.names.size()) {
    for (const GraphNode& node : graph.nodes) {
      for (const NameId name : node.outputs) {
        if (name != omitted) producers_[name] = &node;
      }
    }
  }

  std::optional<Past> past_of(NameId present) const {
    present = before_casts(present);
    const GraphNode* node = producers_[present];
    if (node == nullptr) return std::nullopt;
    const auto output =
        static_cast<std::size_t>(std::ranges::find(node->outputs, present) - node->outputs.begin());
    std::optional past =
        node->info.op_type == "If" ? past_in_branches(*node, output) : past_of(*node, output);
    if (past) past->name = before_casts(past->name);
    return past;
  }

 private:
  NameId before_casts(NameId name) const {
    for (const GraphNode* node = producers_[name]; node != nullptr; node = producers_[name]) {
      const std::string& type = node->info.op_type;
      if (type != "Cast" && type != "Identity") break;
      if (node->inputs.size() != 1 || node->inputs[0] == omitted) break;
      name = node->inputs[0];
    }
    return name;
  }

  static std::optional<Past> past_of(const GraphNode& node, std::size_t output) {
    for (const CacheOperator& each : cache_operators) {
      const std::size_t cache = output - each.first_output;
      if (node.domain != each.domain || node.info.op_type != each.type || cache >= each.caches) {
        continue;
      }
      const std::size_t input = each.first_input + cache;
      if (input >= node.inputs.size() || node.inputs[input] == omitted) break;
      const bool slides = integer_attribute(node, "sliding_window_cache", 0) != 0;
      return Past{node.inputs[input], slides ? Update::other : each.update,
                  integer_attribute(node, "axis", 2)};
    }
    return std::nullopt;
  }

  // A merged decoder's other branch is for the first tokens, and starts the cache. If it gives a
  // constant, that may be an empty dummy of another rank, which has no axis of tokens.
  static std::optional<Past> past_in_branches(const GraphNode& node, std::size_t output) {
    std::optional<Past> past;
    bool may_be_dummy = false;
    for (const Attribute& attribute : node.attributes) {
      const auto* branch = std::get_if<Subgraph>(&attribute.value);
      if (branch == nullptr || output >= branch->graph->outputs.size()) continue;
      const Graph& inner = *branch->graph;
      const CacheTracer tracer(inner);
      const NameId result = tracer.before_casts(inner.outputs[output]);
      may_be_dummy |= std::ranges::count(inner.initializers, result, &Initializer::name) > 0;
      if (!past) past = as_captured(tracer.past_of(result), *branch);
    }
    if (past && may_be_dummy) past->update = Update::other;
    return past;
  }

  // Under the name that it has outside the branch.
  static std::optional<Past> as_captured(std::optional<Past> past, const Subgraph& branch) {
    const std::vector<NameId>& captures = branch.graph->captures;
    const auto capture = past ? std::ranges::find(captures, past->name) : captures.end();
    if (capture == captures.end()) return std::nullopt;
    past->name = branch.captured[static_cast<std::size_t>(capture - captures.begin())];
    return past;
  }

  std::vector<const GraphNode*> producers_;  // By name.
};

GraphNode transposition(const Graph& graph, NameId input, NameId output, const Axes& order) {
  return make_node(graph, "Transpose", {input}, output,
                   {{"perm", std::vector<std::int64_t>(order.begin(), order.end())}});
}

}  // namespace

Axes KvCache::token_major_order() const {
  Axes order = without(all_axes(rank), token_axis);
  order.insert(0, token_axis);
  return order;
}

std::vector<KvCache> find_kv_caches(const ModelFile& model) {
  const Graph& graph = model.graph;
  const CacheTracer tracer(graph);
  std::vector<KvCache> caches;
  for (std::size_t output = 0; output < graph.outputs.size(); ++output) {
    const std::optional past = tracer.past_of(graph.outputs[output]);
    const auto found = past ? std::ranges::find(graph.inputs, past->name) : graph.inputs.end();
    if (found == graph.inputs.end()) continue;
    const auto input = static_cast<std::size_t>(found - graph.inputs.begin());
    const auto& shape = model.inputs[input].shape;
    const int rank = shape && std::ssize(*shape) <= max_rank ? static_cast<int>(shape->size()) : 0;
    caches.push_back({input, output, past->update, past->axis + (past->axis < 0 ? rank : 0), rank});
  }
  return caches;
}

std::vector<KvCache> find_growing_caches(const ModelFile& model, std::span<const StatePair> pairs) {
  if (pairs.empty()) return {};
  std::vector caches = find_kv_caches(model);
  std::erase_if(caches, [&](const KvCache& cache) {
    const ValueInfo& input = model.inputs[cache.input];
    const std::string& output = model.graph.declared_outputs[cache.output].name;
    const auto reads_it = [&](const StatePair& pair) { return pair.output == output; };
    const auto pair = std::ranges::find(pairs, input.name, &StatePair::input);
    return cache.update == Update::other || cache.token_axis < 0 ||
           cache.token_axis >= cache.rank || (*input.shape)[cache.token_axis].size ||
           pair == pairs.end() || !reads_it(*pair) || std::ranges::count_if(pairs, reads_it) > 1;
  });
  return caches;
}

// Each Transpose stands next to its neighbour, so that it falls into the same stage, where it is
// only a view.
void store_token_major(Graph& graph, std::span<const KvCache> caches) {
  std::vector<const KvCache*> pasts(graph.names.size());  // By name, like the next.
  std::vector<const KvCache*> presents(graph.names.size());
  for (const KvCache& cache : caches) {
    pasts[graph.inputs[cache.input]] = presents[graph.outputs[cache.output]] = &cache;
  }
  for (GraphNode& node : std::exchange(graph.nodes, {})) {
    for (const NameId name : node.reads()) {
      const KvCache* cache = std::exchange(pasts[name], nullptr);
      if (cache == nullptr) continue;
      const NameId stored = graph.inputs[cache->input] = add_name(graph, graph.names[name]);
      graph.nodes.push_back(
          transposition(graph, stored, name, inverse(cache->token_major_order())));
    }
    for (const NameId name : std::vector(graph.nodes.emplace_back(std::move(node)).outputs)) {
      const KvCache* cache = name != omitted ? presents[name] : nullptr;
      if (cache == nullptr) continue;
      const NameId stored = graph.outputs[cache->output] = add_name(graph, graph.names[name]);
      graph.nodes.push_back(transposition(graph, name, stored, cache->token_major_order()));
    }
  }
}

// Exporters pair "past_key_values.0.key" with "present.0.key", and "past_0" with "present_0".
const ValueInfo* find_present(std::string_view input, std::span<const ValueInfo> outputs) {
  for (const std::string_view past : {"past_key_values", "past"}) {
    const std::size_t position = input.find(past);
    if (position == std::string_view::npos) continue;
    const std::string name = std::string(input).replace(position, past.size(), "present");
    for (const ValueInfo& output : outputs) {
      if (output.name == name) return &output;
    }
  }
  return nullptr;
}

}  // namespace falconet
