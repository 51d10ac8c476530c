#include "runtime/mask_padding.h"

#include <algorithm>
#include <cstring>
#include <map>
#include <span>

#include "core/tensor_access.h"

namespace falconet {
namespace {

// Tokens that share a plan. More would leave the threads' shares of the keys uneven.
constexpr Index mask_length_step = 128;

// The inputs of GroupQueryAttention.
namespace gqa_input {
constexpr std::size_t past_keys = 3;
constexpr std::size_t past_values = 4;
constexpr std::size_t last_positions = 5;
constexpr std::size_t total_length = 6;
constexpr std::size_t first_uncommon = 9;  // Positions and a bias depend on the total length.
}  // namespace gqa_input

// What a value is of the mask.
enum class MaskPart : std::uint8_t { whole, sum, length };
using MaskParts = std::map<NameId, MaskPart>;

bool is_plain_attention(const GraphNode& node) {
  const auto& inputs = node.inputs;
  const auto is_omitted = [](NameId name) { return name == omitted; };
  return node.info.op_type == "GroupQueryAttention" && inputs.size() > gqa_input::total_length &&
         std::ranges::all_of(
             std::span(inputs).subspan(std::min(gqa_input::first_uncommon, inputs.size())),
             is_omitted);
}

// What a node makes of the part in its first input, if it is one that exporters put on the way.
std::optional<MaskPart> part_after(const GraphNode& node, MaskPart part) {
  const std::string& type = node.info.op_type;
  if (type == "Cast" || (type == "Sub" && part == MaskPart::sum) ||
      (type == "Gather" && part == MaskPart::length)) {
    return part;
  }
  if (part == MaskPart::whole && type == "ReduceSum") return MaskPart::sum;
  if (part == MaskPart::whole && type == "Shape") return MaskPart::length;
  return std::nullopt;
}

// Gives the pasts of the nodes that the mask reaches, or none if it has any other use.
std::vector<NameId> follow_mask(const Graph& graph, NameId mask) {
  MaskParts parts{{mask, MaskPart::whole}};
  const auto is_part = [&](NameId name) { return parts.contains(name); };
  const auto is = [&](NameId name, MaskPart part) { return is_part(name) && parts[name] == part; };
  std::vector<NameId> pasts;
  for (const GraphNode& node : graph.nodes) {
    const auto uses = std::ranges::count_if(node.reads(), is_part);
    if (uses == 0) continue;
    const std::vector<NameId>& inputs = node.inputs;
    if (uses == 2 && is_plain_attention(node) &&
        is(inputs[gqa_input::last_positions], MaskPart::sum) &&
        is(inputs[gqa_input::total_length], MaskPart::length)) {
      pasts.insert(pasts.end(), {inputs[gqa_input::past_keys], inputs[gqa_input::past_values]});
      continue;
    }
    if (uses > 1 || inputs.empty() || !is_part(inputs[0]) || node.outputs.size() != 1) return {};
    const std::optional part = part_after(node, parts[inputs[0]]);
    if (!part || node.outputs[0] == omitted) return {};
    parts.emplace(node.outputs[0], *part);
  }
  const auto is_input = [&](NameId name) { return std::ranges::count(graph.inputs, name) > 0; };
  if (std::ranges::any_of(graph.outputs, is_part) || !std::ranges::all_of(pasts, is_input))
    return {};
  return pasts;
}

// The input from which the first such node takes its total length.
NameId find_mask(const Graph& graph) {
  auto node = std::ranges::find_if(graph.nodes, is_plain_attention);
  if (node == graph.nodes.end()) return omitted;
  NameId name = node->inputs[gqa_input::total_length];
  while (node != graph.nodes.begin()) {
    --node;
    if (!node->inputs.empty() && node->outputs == std::vector{name}) name = node->inputs[0];
  }
  return std::ranges::count(graph.inputs, name) > 0 ? name : omitted;
}

const Tensor* bound_tensor(const Slot& slot, int rank) {
  const bool fits = slot.kind == Item::Kind::tensor && slot.data[0].tensor.shape().rank() == rank;
  return fits ? &slot.data[0].tensor : nullptr;
}

}  // namespace

std::optional<MaskPadding> MaskPadding::find(const Graph& graph) {
  MaskPadding padding;
  padding.mask_ = find_mask(graph);
  if (padding.mask_ != omitted) padding.pasts_ = follow_mask(graph, padding.mask_);
  return padding.pasts_.empty() ? std::nullopt : std::optional(std::move(padding));
}

void MaskPadding::apply(GraphRunner& runner) const {
  const Tensor* bound = bound_tensor(runner.slot(mask_), 2);
  if (bound == nullptr || TensorAccess::memory(*bound)) return;
  const Tensor mask = *bound;  // Its slot is about to be cleared.
  const HostView given = TensorAccess::view(mask);
  Index length = round_up(given.shape[1], mask_length_step);
  for (const NameId name : pasts_) {
    const Tensor* past = bound_tensor(runner.slot(name), 4);
    length = std::min(length, past != nullptr ? past->shape()[2] : 0);
  }
  if (length <= given.shape[1] || given.count() == 0) return;

  const TensorType type{given.dtype, {given.shape[0], length}};
  HostView padded = TensorAccess::view(runner.make_tensor(mask_, type));
  std::memset(padded.data, 0, type.bytes());
  padded.shape = given.shape;
  copy_elements(given, padded);
}

}  // namespace falconet
