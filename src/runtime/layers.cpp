#include "runtime/layers.h"

#include <algorithm>
#include <map>
#include <unordered_map>

namespace falconet {
namespace {

constexpr std::size_t nobody = Dataflow::nobody;

// With fewer layers, or smaller ones, there is little planning to save.
constexpr std::size_t least_layers = 3;
constexpr std::size_t least_layer_nodes = 6;
// Bounds the search for a period.
constexpr std::size_t most_layer_nodes = 2048;

// A text that is equal for two nodes only if they lower alike when given alike inputs.
class NodeKey {
 public:
  NodeKey(const GraphNode& node, const Schedule& schedule) {
    add(node.info.op_type, node.domain, node.opset, node.four_bit_inputs, node.inputs.size());
    for (const NameId name : node.inputs) {
      const StoredTensor* stored = name != omitted ? schedule.initializers[name] : nullptr;
      add(name == omitted, stored != nullptr);
      if (stored != nullptr) add(stored->type);
    }
    add(node.outputs.size());
    for (const NameId name : node.outputs) add(name == omitted);
    for (const auto& [name, value] : node.attributes) {
      add(name, value.index());
      std::visit([&](const auto& content) { add(content); }, value);
    }
  }

  std::string text;

 private:
  void add(const auto&... items) { (append(items), ...); }

  template <typename T>
  void append(const T& item) {
    if constexpr (std::is_scalar_v<T>) {
      text.append(reinterpret_cast<const char*>(&item), sizeof(item));
    } else {
      append(item.size());
      for (const auto& each : item) append(each);
    }
  }
  void append_address(const void* address) { append(reinterpret_cast<std::uintptr_t>(address)); }
  void append(std::monostate /*nothing*/) {}
  void append(const TensorType& type) { add(type.dtype, type.shape); }
  void append(const StoredTensor& x) {
    add(x.type, x.bytes.data, x.offset);
    append_address(x.file.get());
  }
  void append(const Subgraph& subgraph) { append_address(&subgraph); }  // No two are alike.
};

bool have_equal_elements(const StoredTensor& a, const StoredTensor& b) {
  return &a == &b || (!a.file && !b.file && std::ranges::equal(a.bytes.data, b.bytes.data));
}

}  // namespace

// Takes one period of the sequence as the last layer, and follows the edges back from there. The
// first layer is found that way too, although other nodes lie between its own.
class LayerFinder::Cut {
 public:
  Cut(const LayerFinder& finder, std::size_t end)
      : finder_(finder), size_(finder.period_), end_(end), owners_(finder.sorted_.size(), nobody) {
    Places last(size_);
    for (std::size_t member = 0; member < size_; ++member) last[member] = end - size_ + member;
    for (const std::size_t place : last) {
      std::vector<Wire>& wires = wires_.emplace_back();
      for (const NameId name : node(place).inputs) wires.push_back(wire_to(name));
    }
    for (std::optional layer = last; layer && claim(*layer); layer = layer_before(*layer)) {
      layers_.push_back(*layer);
    }
    drop_entangled_layers();
  }

  std::optional<Layers> describe(std::size_t skipped, ConstantPool& pool) {
    if (layers_.size() < least_layers + skipped) return std::nullopt;
    layers_.resize(layers_.size() - skipped);
    std::ranges::reverse(layers_);

    Layers result{&finder_.schedule_.graph};
    for (std::size_t place = 0; place < owners_.size(); ++place) {
      if (owners_[place] < layers_.size()) continue;
      (place < end_ ? result.before : result.after).push_back(finder_.sorted_[place]);
    }
    for (const Places& layer : layers_) {
      std::vector<const NodeInfo*>& infos = result.nodes.emplace_back();
      for (const std::size_t place : layer) infos.push_back(&node(place).info);
    }
    describe_members(result);
    for (Layers::Input& input : result.inputs) find_weights(input, pool);
    describe_outputs(result);
    return result;
  }

 private:
  using Places = std::vector<std::size_t>;  // Of one layer's members.

  // Where a member's input comes from: a member of its own layer or of the one before, or neither.
  struct Wire {
    std::size_t member = nobody;
    std::size_t output = 0;
    bool is_carried = false;

    bool is_internal() const { return member != nobody && !is_carried; }
  };

  const GraphNode& node(std::size_t place) const { return *finder_.sorted_[place].node; }
  std::size_t producer(NameId name) const {
    return name != omitted ? finder_.producers_[name] : nobody;
  }

  Wire wire_to(NameId name) const {
    const std::size_t place = producer(name);
    if (place == nobody || place + 2 * size_ < end_) return {};
    const std::vector<NameId>& outputs = node(place).outputs;
    return {(place + 2 * size_ - end_) % size_,
            static_cast<std::size_t>(std::ranges::find(outputs, name) - outputs.begin()),
            place + size_ < end_};
  }

  std::optional<Places> layer_before(const Places& later) const {
    Places layer(size_, nobody);
    const auto follow = [&](std::size_t member, std::size_t reader, bool carried) {
      for (std::size_t input = 0; const Wire& wire : wires_[member]) {
        const NameId name = node(reader).inputs[input++];
        if (wire.member == nobody || wire.is_carried != carried) continue;
        const std::size_t place = producer(name);
        if (place == nobody || finder_.kinds_[place] != finder_.kinds_[layers_[0][wire.member]] ||
            node(place).outputs[wire.output] != name ||
            (layer[wire.member] != nobody && layer[wire.member] != place)) {
          return false;
        }
        layer[wire.member] = place;
      }
      return true;
    };
    for (std::size_t member = 0; member < size_; ++member) {
      if (!follow(member, later[member], /*carried=*/true)) return std::nullopt;
    }
    for (std::size_t member = size_; member-- > 0;) {
      if (layer[member] == nobody || !follow(member, layer[member], false)) return std::nullopt;
    }
    return layer;
  }

  // Fails if a node would have two roles.
  bool claim(const Places& layer) {
    return std::ranges::all_of(layer, [&](std::size_t place) {
      if (owners_[place] != nobody) return false;
      owners_[place] = layers_.size();
      return true;
    });
  }

  // Before the last layer ends, only the wires may lead out of a layer.
  void drop_entangled_layers() {
    std::size_t count = layers_.size();
    const auto note = [&](NameId name) {
      if (producer(name) != nobody) count = std::min(count, owners_[producer(name)]);
    };
    for (std::size_t place = 0; place < end_; ++place) {
      if (owners_[place] >= layers_.size()) std::ranges::for_each(node(place).reads(), note);
    }
    for (const Places& layer : layers_) {
      for (std::size_t member = 0; member < size_; ++member) {
        for (std::size_t input = 0; const Wire& wire : wires_[member]) {
          const NameId name = node(layer[member]).inputs[input++];
          if (wire.member == nobody || (wire.is_carried && &layer == &layers_.back())) note(name);
        }
      }
    }
    layers_.resize(count);
  }

  // What each layer reads at one input of one member.
  std::vector<NameId> column(std::size_t member, std::size_t input) const {
    std::vector<NameId> names;
    names.reserve(layers_.size());
    for (const Places& layer : layers_) names.push_back(node(layer[member]).inputs[input]);
    return names;
  }

  void describe_members(Layers& result) const {
    std::map<std::vector<NameId>, NameId> locals;  // Of the inputs, by their columns.
    std::vector<Wire> input_wires;
    for (std::size_t member = 0; member < size_; ++member) {
      Layers::Member& made = result.members.emplace_back(finder_.sorted_[layers_[0][member]]);
      for (std::size_t input = 0; input < wires_[member].size(); ++input) {
        NameId& local = made.inputs.emplace_back(omitted);
        const Wire& wire = wires_[member][input];
        if (wire.is_internal() || made.entry.node->inputs[input] == omitted) continue;
        const auto [entry, is_new] = locals.try_emplace(column(member, input), locals.size());
        local = entry->second;
        if (!is_new) continue;
        result.inputs.push_back({entry->first});
        input_wires.push_back(wire);
      }
    }

    result.local_names = locals.size();
    const auto source = [&](const Wire& wire) {
      return result.members[wire.member].outputs[wire.output];
    };
    for (std::size_t member = 0; Layers::Member & made : result.members) {
      for (std::size_t input = 0; const Wire& wire : wires_[member++]) {
        if (wire.is_internal()) made.inputs[input] = source(wire);
        ++input;
      }
      for (const NameId name : made.entry.node->outputs) {
        made.outputs.push_back(name != omitted ? result.local_names++ : omitted);
      }
    }
    for (std::size_t local = 0; Layers::Input & input : result.inputs) {
      if (const Wire& wire = input_wires[local++]; wire.is_carried) input.carried = source(wire);
      const bool is_shared = std::ranges::count(input.names, input.names[0]) == std::ssize(layers_);
      if (input.carried || is_shared) input.names.resize(1);
    }
  }

  // The nodes' kinds make sure that all of the names are initializers of one type, or none is.
  void find_weights(Layers::Input& input, ConstantPool& pool) const {
    const std::vector<const StoredTensor*>& initializers = finder_.schedule_.initializers;
    const StoredTensor* first = initializers[input.names[0]];
    if (first == nullptr) return;
    const auto is_alike = [&](NameId x) { return have_equal_elements(*initializers[x], *first); };
    if (std::ranges::all_of(input.names, is_alike)) {
      input.weights = pool.stored(*first);
      return;
    }
    std::vector<ConstantPtr> weights;
    weights.reserve(input.names.size());
    for (const NameId name : input.names) weights.push_back(pool.stored(*initializers[name]));
    input.weights = per_layer(std::move(weights));
  }

  void describe_outputs(Layers& result) const {
    std::vector<bool> is_wanted = finder_.schedule_.is_output;
    for (const Schedule::Entry& entry : result.after) {
      for (const NameId name : entry.node->reads()) is_wanted[name] = true;
    }
    for (std::size_t layer = 0; layer < layers_.size(); ++layer) {
      for (std::size_t member = 0; member < size_; ++member) {
        for (std::size_t output = 0; const NameId name : node(layers_[layer][member]).outputs) {
          const NameId local = result.members[member].outputs[output++];
          if (name != omitted && is_wanted[name]) result.outputs.push_back({layer, local, name});
        }
      }
    }
  }

  const LayerFinder& finder_;
  std::size_t size_;  // Of a layer, in nodes.
  std::size_t end_;
  std::vector<std::vector<Wire>> wires_;  // By member and input.
  std::vector<Places> layers_;            // The last one first, until they are described.
  std::vector<std::size_t> owners_;       // By place: the layer, counted from the last.
};

LayerFinder::LayerFinder(const Schedule& schedule, const Deadline& deadline)
    : schedule_(schedule), producers_(schedule.graph.names.size(), nobody) {
  sort_depth_first();
  classify_nodes();
  find_period(deadline);
}

std::optional<Layers> LayerFinder::cut(std::size_t number, std::size_t skipped,
                                       ConstantPool& pool) const {
  if (end_ - number < 2 * period_) return std::nullopt;
  return Cut(*this, end_ - number).describe(skipped, pool);
}

// Tools that rewrite a model often interleave the nodes of its layers. Here a node follows what it
// reads, with the longest chain first, so that nothing is computed before its layer needs it.
void LayerFinder::sort_depth_first() {
  std::vector<const Schedule::Entry*> sources(producers_.size());  // By name.
  std::vector<std::size_t> depths(producers_.size());
  for (const Schedule::Entry& entry : schedule_.entries) {
    std::size_t depth = 0;
    for (const NameId name : entry.node->reads()) depth = std::max(depth, depths[name]);
    for (const NameId name : entry.node->outputs) {
      if (name != omitted) std::tie(sources[name], depths[name]) = std::pair(&entry, depth + 1);
    }
  }

  std::vector<std::pair<NameId, bool>> stack;  // With whether its producer's inputs are done.
  const auto push = [&](std::vector<NameId> names) {
    std::ranges::reverse(names);
    std::ranges::stable_sort(names, {}, [&](NameId name) { return depths[name]; });
    for (const NameId name : names) stack.emplace_back(name, false);
  };
  for (push(schedule_.outputs); !stack.empty();) {
    const auto [name, is_ready] = stack.back();
    if (sources[name] == nullptr || producers_[name] != nobody) {
      stack.pop_back();
    } else if (!is_ready) {
      stack.back().second = true;
      push(sources[name]->node->reads());
    } else {
      for (const NameId output : sources[name]->node->outputs) {
        if (output != omitted) producers_[output] = sorted_.size();
      }
      sorted_.push_back(*sources[name]);
    }
  }
}

void LayerFinder::classify_nodes() {
  std::unordered_map<std::string, std::size_t> known;
  for (const Schedule::Entry& entry : sorted_) {
    NodeKey key(*entry.node, schedule_);
    kinds_.push_back(known.try_emplace(std::move(key.text), known.size()).first->second);
  }
}

// Takes the shortest period with which a quarter of the nodes, around the middle, repeat others.
void LayerFinder::find_period(const Deadline& deadline) {
  const std::size_t count = kinds_.size();
  const std::size_t longest = std::min(count / least_layers, most_layer_nodes);
  for (std::size_t period = least_layer_nodes; period <= longest; ++period) {
    const auto repeats = [&](std::size_t place) { return kinds_[place] == kinds_[place - period]; };
    std::size_t end = (count + period) / 2;
    std::size_t begin = end;
    while (end < count && repeats(end)) ++end;
    while (begin > period && repeats(begin - 1)) --begin;
    if (end - begin >= std::max(period, count / 4)) {
      period_ = period;
      end_ = end;
      return;
    }
    deadline.check();
  }
}

}  // namespace falconet
