#include "tools/measure/attribution.h"

#include <algorithm>
#include <map>
#include <set>

#include "tools/measure/statistics.h"

namespace falconet::tools {
namespace {

// Disjoint sets of node names.
class NodeSets {
 public:
  void unite(const std::string& first, const std::string& second) {
    const std::size_t root = find(first);
    const std::size_t other = find(second);
    parents_[other] = root;
  }

  std::size_t find(const std::string& name) {
    const auto [entry, is_new] = numbers_.try_emplace(name, parents_.size());
    if (is_new) parents_.push_back(entry->second);
    std::size_t number = entry->second;
    while (parents_[number] != number) number = parents_[number] = parents_[parents_[number]];
    return number;
  }

 private:
  std::map<std::string, std::size_t> numbers_;
  std::vector<std::size_t> parents_;
};

struct Group {
  Difference difference;
  std::set<std::string> nodes;
  double slowest_step = -1;

  void add(const Layer& layer, Cost& cost) {
    cost.milliseconds += layer.milliseconds;
    if (std::ranges::count(cost.kernels, layer.step.kernel) == 0) {
      cost.kernels.push_back(layer.step.kernel);
    }
    for (const NodeInfo& node : layer.step.nodes) nodes.insert(node.name);
    difference.count = static_cast<int>(nodes.size());
    if (layer.milliseconds > slowest_step) {
      slowest_step = layer.milliseconds;
      difference.name = layer.node().name;
      difference.kind = layer.node().op_type;
    }
  }
};

}  // namespace

Attribution attribute(const LayerTimes& a, const LayerTimes& b) {
  NodeSets sets;
  for (const LayerTimes* side : {&a, &b}) {
    for (const Layer& layer : side->layers) {
      for (const NodeInfo& node : layer.step.nodes) sets.unite(layer.node().name, node.name);
    }
  }
  std::map<std::size_t, Group> groups;
  for (const auto& [side, cost] : {std::pair(&a, &Difference::a), std::pair(&b, &Difference::b)}) {
    for (const Layer& layer : side->layers) {
      Group& group = groups[sets.find(layer.node().name)];
      group.add(layer, group.difference.*cost);
    }
  }

  Attribution attribution;
  std::map<std::string, Difference> kinds;
  for (const auto& [root, group] : groups) {
    const Difference& difference = attribution.groups.emplace_back(group.difference);
    Difference& kind = kinds[difference.kind];
    kind.name = kind.kind = difference.kind;
    kind.count += 1;
    kind.a.milliseconds += difference.a.milliseconds;
    kind.b.milliseconds += difference.b.milliseconds;
  }
  for (const auto& [name, kind] : kinds) attribution.kinds.push_back(kind);

  const double direction = b.in_layers_milliseconds() >= a.in_layers_milliseconds() ? 1 : -1;
  const auto contribution = [&](const Difference& each) { return direction * each.milliseconds(); };
  std::ranges::stable_sort(attribution.groups, std::greater(), contribution);
  std::ranges::stable_sort(attribution.kinds, std::greater(), contribution);
  return attribution;
}

LayerTimes typical_times(const std::vector<LayerTimes>& rounds) {
  const auto median_of = [&](const auto& value_in) {
    std::vector<double> values;
    for (const LayerTimes& round : rounds) {
      // A model whose path depends on random numbers may have run other layers this time.
      if (round.layers.size() == rounds.front().layers.size()) values.push_back(value_in(round));
    }
    return median(values);
  };
  LayerTimes typical = rounds.front();
  typical.between_milliseconds =
      median_of([](const LayerTimes& round) { return round.between_milliseconds; });
  for (std::size_t index = 0; index < typical.layers.size(); ++index) {
    typical.layers[index].milliseconds =
        median_of([&](const LayerTimes& round) { return round.layers[index].milliseconds; });
  }
  return typical;
}

}  // namespace falconet::tools
