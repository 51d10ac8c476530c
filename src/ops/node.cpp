#include "ops/node.h"

#include <algorithm>

#include "core/fail.h"
#include "graph/node_error.h"

namespace falconet {
namespace {

// ONNX leaves names with two underscores to tools' own notes. The other hinted at working in place,
// on most operators before opset 6.
bool is_always_harmless(std::string_view attribute) {
  return attribute.starts_with("__") || attribute == "consumed_inputs";
}

}  // namespace

Item Item::sequence(std::span<const Value> tensors) {
  Item item;
  item.kind = Kind::sequence;
  item.tensors.append(tensors);
  return item;
}

std::string describe_item(Item::Kind kind, std::size_t count, const TensorType& first) {
  if (kind == Item::Kind::nothing) return "none";
  return kind == Item::Kind::tensor ? to_string(first) : message("a sequence of {}", count);
}

Node::Node(const GraphNode& node, std::span<const Item> inputs, NodeResults& results)
    : node_(node),
      inputs_(inputs),
      results_(results),
      attributes_used_(node.attributes.size(), false),
      inputs_used_(inputs.size(), false),
      outputs_used_(node.outputs.size(), false) {}

bool Node::has_input(std::size_t number) const {
  return number < inputs_.size() && inputs_[number].kind != Item::Kind::nothing;
}

const Value& Node::input(std::size_t number) const {
  if (!has_input(number)) fail(ErrorCode::invalid_model, "input {} is missing", number);
  if (inputs_[number].kind != Item::Kind::tensor) {
    fail(ErrorCode::invalid_model, "input {} is a sequence, not a tensor", number);
  }
  inputs_used_[number] = true;
  return inputs_[number].tensors.front();
}

std::optional<Value> Node::optional_input(std::size_t number) const {
  return has_input(number) ? std::optional(input(number)) : std::nullopt;
}

std::vector<Value> Node::inputs() const {
  std::vector<Value> values;
  values.reserve(input_count());
  for (std::size_t number = 0; number < input_count(); ++number) values.push_back(input(number));
  return values;
}

std::span<const Value> Node::sequence_input(std::size_t number) const {
  if (!has_input(number) || inputs_[number].kind != Item::Kind::sequence) {
    fail(ErrorCode::invalid_model, "input {} is not a sequence", number);
  }
  inputs_used_[number] = true;
  return inputs_[number].tensors;
}

Item Node::item(std::size_t number) const {
  if (!has_input(number)) return {};
  inputs_used_[number] = true;
  return inputs_[number];
}

bool Node::has_four_bits(std::size_t number) const {
  return std::ranges::count(node_.four_bit_inputs, number) > 0;
}

bool Node::has_output(std::size_t number) const {
  return number < node_.outputs.size() && node_.outputs[number] != omitted;
}

void Node::set_output(std::size_t number, Item item) const {
  if (!has_output(number)) return;
  outputs_used_[number] = true;
  results_.outputs[number] = std::move(item);
}

void Node::set_trimmed_output(std::size_t number, const Value& padded, Index axis,
                              const Value& count) const {
  set_output(number, padded);
  if (has_output(number)) results_.trims.push_back({number, axis, count});
}

const AttributeValue* Node::read(std::string_view attribute) const {
  for (std::size_t number = 0; number < node_.attributes.size(); ++number) {
    if (node_.attributes[number].name != attribute) continue;
    attributes_used_[number] = true;
    return &node_.attributes[number].value;
  }
  return nullptr;
}

template <typename T>
const T& Node::attribute_as(std::string_view attribute, std::string_view kind) const {
  const AttributeValue* found = read(attribute);
  if (found == nullptr) {
    fail(ErrorCode::invalid_model, "the attribute {} is missing", quote(attribute));
  }
  const T* value = std::get_if<T>(found);
  if (value == nullptr) {
    fail(ErrorCode::invalid_model, "the attribute {} must be {}", quote(attribute), kind);
  }
  return *value;
}

Index Node::integer(std::string_view attribute) const {
  return attribute_as<Index>(attribute, "an integer");
}

Index Node::integer(std::string_view attribute, Index otherwise) const {
  return has(attribute) ? integer(attribute) : otherwise;
}

bool Node::flag(std::string_view attribute, bool otherwise) const {
  const Index value = integer(attribute, otherwise ? 1 : 0);
  // Engines differ on whether any other number is true.
  if (value != 0 && value != 1) {
    fail(ErrorCode::invalid_model, "{} is {}, but must be 0 or 1", attribute, value);
  }
  return value == 1;
}

float Node::real(std::string_view attribute) const {
  return attribute_as<float>(attribute, "a float");
}

float Node::real(std::string_view attribute, float otherwise) const {
  return has(attribute) ? real(attribute) : otherwise;
}

std::string_view Node::text(std::string_view attribute) const {
  return attribute_as<std::string>(attribute, "a string");
}

std::string_view Node::text(std::string_view attribute, std::string_view otherwise) const {
  return has(attribute) ? text(attribute) : otherwise;
}

const StoredTensor& Node::tensor(std::string_view attribute) const {
  return attribute_as<StoredTensor>(attribute, "a tensor");
}

const Subgraph& Node::subgraph(std::string_view attribute) const {
  return attribute_as<Subgraph>(attribute, "a graph");
}

std::span<const Index> Node::integers(std::string_view attribute) const {
  if (!has(attribute)) return {};
  return attribute_as<std::vector<Index>>(attribute, "a list of integers");
}

std::span<const float> Node::reals(std::string_view attribute) const {
  if (!has(attribute)) return {};
  return attribute_as<std::vector<float>>(attribute, "a list of floats");
}

std::span<const std::string> Node::texts(std::string_view attribute) const {
  if (!has(attribute)) return {};
  return attribute_as<std::vector<std::string>>(attribute, "a list of strings");
}

void Node::ignore(std::initializer_list<std::string_view> attributes) const {
  for (const std::string_view attribute : attributes) read(attribute);
}

void Node::ignore_input(std::size_t number) const {
  if (has_input(number)) inputs_used_[number] = true;
}

void Node::refuse_unread_attributes() const {
  for (std::size_t number = 0; number < attributes_used_.size(); ++number) {
    const std::string& name = node_.attributes[number].name;
    if (attributes_used_[number] || is_always_harmless(name)) continue;
    fail(ErrorCode::unsupported, "the attribute {} is unknown, repeated or not supported here",
         quote(name));
  }
}

void Node::refuse_what_is_unused() const {
  refuse_unread_attributes();
  for (std::size_t number = 0; number < inputs_used_.size(); ++number) {
    if (inputs_used_[number] || !has_input(number)) continue;
    fail(ErrorCode::unsupported, "input {} is unknown or not supported here", number);
  }
  for (std::size_t number = 0; number < outputs_used_.size(); ++number) {
    if (outputs_used_[number] || !has_output(number)) continue;
    fail(ErrorCode::unsupported, "output {} is unknown or not supported here", number);
  }
}

}  // namespace falconet
