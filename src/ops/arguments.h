// Reading and checking what a node asks for, with messages that state the facts.
#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "core/fail.h"
#include "ops/node.h"

namespace falconet {

// `role` names the tensor in the message, as in "the weights".
void require_rank(const Value& x, int rank, std::string_view role);
void require_least_rank(const Value& x, int rank, std::string_view role);
void require_shape(const Value& x, const Shape& shape, std::string_view role);

/// The extents of a tensor's axes after batch and channels.
Shape spatial_size(const Value& x);

/// The largest stride, padding, count or size that a node may ask for along one axis. The product
/// of two such numbers cannot overflow.
inline constexpr Index max_setting = (Index{1} << 31) - 1;

/// Gives back `value` if it lies from `least` to `max_setting`.
Index checked_setting(Index value, Index least, std::string_view name);

/// Turns a position in a sequence, which may count from the end, into one of [0, last], or throws.
Index checked_position(Index position, Index length, Index last);

/// Refuses any other value of an integer attribute than the one that it has when absent.
void support_only(const Node& node, std::string_view attribute, Index value);

/// Checks an attribute that only repeats what the shapes say.
void require_if_given(const Node& node, std::string_view attribute, Index value);

/// Axes of [0, rank) in the order given, none of them twice.
Axes distinct_axes(std::span<const Index> axes, int rank);
/// The same, but an empty list means all axes.
Axes listed_or_all(std::span<const Index> listed, int rank);

/// A list that older opsets keep in an attribute and newer ones in an input. Empty if absent.
std::vector<Index> integer_list(Builder& b, const Node& node, std::string_view attribute,
                                std::size_t input);

/// The element type that an attribute names by ONNX's number for it.
DType dtype_attribute(const Node& node, std::string_view attribute);
DType dtype_attribute(const Node& node, std::string_view attribute, DType otherwise);

template <typename Meaning>
using Choices = std::initializer_list<std::pair<std::string_view, Meaning>>;

/// What `word`, the value of `attribute`, means.
template <typename Meaning>
Meaning meaning_of(std::string_view word, std::string_view attribute, Choices<Meaning> choices) {
  for (const auto& [name, meaning] : choices) {
    if (name == word) return meaning;
  }
  std::string names;
  for (const auto& choice : choices) names += (names.empty() ? "" : ", ") + quote(choice.first);
  fail(ErrorCode::invalid_model, "{} is {}, but must be one of {}", attribute, quote(word), names);
}

/// What a text attribute means. The first choice is its default.
template <typename Meaning>
Meaning choice(const Node& node, std::string_view attribute, Choices<Meaning> choices) {
  return meaning_of(node.text(attribute, choices.begin()->first), attribute, choices);
}

}  // namespace falconet
