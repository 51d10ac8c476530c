// A node as its operator sees it: attributes, inputs of concrete shapes, and outputs to set.
#pragma once

#include <initializer_list>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "graph/graph.h"
#include "ir/builder.h"

namespace falconet {

/// What flows along an edge of the graph. An optional is its content, or `nothing`.
struct Item {
  enum class Kind : std::uint8_t { nothing, tensor, sequence };

  Item() = default;
  Item(const Value& tensor) : kind(Kind::tensor) { tensors.push_back(tensor); }
  static Item sequence(std::span<const Value> tensors);

  Kind kind = Kind::nothing;
  SmallVector<Value, 1> tensors;
};

/// For errors. `first` is the type of the first of its `count` tensors.
std::string describe_item(Item::Kind kind, std::size_t count, const TensorType& first);

/// An output whose size depends on data: only the first `count` indices along `axis` are real.
struct Trim {
  std::size_t output;
  Index axis;
  Value count;
};

struct NodeResults {
  SmallVector<Item, 1> outputs;
  std::vector<Trim> trims;
};

/// A missing or ill-typed attribute or input throws ErrorCode::invalid_model.
///
/// It notes what the operator reads and sets, so that nothing in a file is skipped in silence: see
/// `refuse_what_is_unused`. Asking whether something is there does not count as reading it.
class Node {
 public:
  /// `inputs` has a `nothing` for each omitted one.
  Node(const GraphNode& node, std::span<const Item> inputs, NodeResults& results);

  std::int64_t opset() const { return node_.opset; }

  std::size_t input_count() const { return inputs_.size(); }
  bool has_input(std::size_t number) const;
  const Value& input(std::size_t number) const;
  std::optional<Value> optional_input(std::size_t number) const;
  std::vector<Value> inputs() const;
  std::span<const Value> sequence_input(std::size_t number) const;
  /// An input of any kind.
  Item item(std::size_t number) const;
  /// Whether the file has the input in four bits, which the reader widens to bytes.
  bool has_four_bits(std::size_t number) const;

  std::size_t output_count() const { return node_.outputs.size(); }
  bool has_output(std::size_t number) const;
  /// Setting an output that the node leaves out does nothing.
  void set_output(std::size_t number, Item item) const;
  /// Sets an output to the first `count` indices of `padded` along `axis`, where `count` is an
  /// int64 scalar computed at run time. The stage then ends after this node.
  void set_trimmed_output(std::size_t number, const Value& padded, Index axis,
                          const Value& count) const;

  bool has(std::string_view attribute) const { return node_.find_attribute(attribute) != nullptr; }
  Index integer(std::string_view attribute) const;
  Index integer(std::string_view attribute, Index otherwise) const;
  bool flag(std::string_view attribute, bool otherwise = false) const;
  float real(std::string_view attribute) const;
  float real(std::string_view attribute, float otherwise) const;
  std::string_view text(std::string_view attribute) const;
  std::string_view text(std::string_view attribute, std::string_view otherwise) const;
  const StoredTensor& tensor(std::string_view attribute) const;
  const Subgraph& subgraph(std::string_view attribute) const;
  // A list that is absent is empty.
  std::span<const Index> integers(std::string_view attribute) const;
  std::span<const float> reals(std::string_view attribute) const;
  std::span<const std::string> texts(std::string_view attribute) const;

  /// These name what cannot change the result, such as a hint, in place of reading it.
  void ignore(std::initializer_list<std::string_view> attributes) const;
  void ignore_input(std::size_t number) const;

  /// Throws ErrorCode::unsupported for an attribute or an input that has been neither read nor
  /// ignored, or an output that has not been set.
  void refuse_what_is_unused() const;
  /// The first part of that, for control flow, which matches the rest with its graphs.
  void refuse_unread_attributes() const;

 private:
  using Marks = SmallVector<bool, 16>;

  const AttributeValue* read(std::string_view attribute) const;
  template <typename T>
  const T& attribute_as(std::string_view attribute, std::string_view kind) const;

  const GraphNode& node_;
  std::span<const Item> inputs_;
  NodeResults& results_;
  mutable Marks attributes_used_;
  mutable Marks inputs_used_;
  mutable Marks outputs_used_;
};

}  // namespace falconet
