#include "ops/arguments.h"

#include <algorithm>

#include "core/limits.h"
#include "graph/element_type.h"

namespace falconet {

void require_rank(const Value& x, int rank, std::string_view role) {
  require(x.rank() == rank, "{} must have {} axes, but the shape is {}", role, rank, x.shape);
}

void require_least_rank(const Value& x, int rank, std::string_view role) {
  require(x.rank() >= rank, "{} must have at least {} axes, but the shape is {}", role, rank,
          x.shape);
}

void require_shape(const Value& x, const Shape& shape, std::string_view role) {
  require(x.shape == shape, "{} must have shape {}, not {}", role, shape, x.shape);
}

Shape spatial_size(const Value& x) {
  require_least_rank(x, 2, "a tensor with batch and channels");
  return sublist(x.shape, 2, x.rank());
}

Index checked_setting(Index value, Index least, std::string_view name) {
  require(value >= least && value <= max_setting, "{} must be from {} to {}, not {}", name, least,
          max_setting, value);
  return value;
}

Index checked_position(Index position, Index length, Index last) {
  require(last >= 0 && position >= -length && position <= last,
          "there is no position {} in a sequence of {} tensors", position, length);
  return position < 0 ? position + length : position;
}

void support_only(const Node& node, std::string_view attribute, Index value) {
  if (const Index given = node.integer(attribute, value); given != value) {
    fail(ErrorCode::unsupported, "{} is {}, but only {} is supported", attribute, given, value);
  }
}

void require_if_given(const Node& node, std::string_view attribute, Index value) {
  const Index given = node.integer(attribute, value);
  require(given == value, "{} is {}, but the node's tensors make it {}", attribute, given, value);
}

Axes distinct_axes(std::span<const Index> axes, int rank) {
  Axes checked;
  for (const Index listed : axes) {
    const Index axis = checked_axis(listed, rank);
    require(std::ranges::count(checked, axis) == 0, "axis {} is listed twice", axis);
    checked.push_back(axis);
  }
  return checked;
}

Axes listed_or_all(std::span<const Index> listed, int rank) {
  return listed.empty() ? all_axes(rank) : distinct_axes(listed, rank);
}

std::vector<Index> integer_list(Builder& b, const Node& node, std::string_view attribute,
                                std::size_t input) {
  if (node.has_input(input)) return b.need_integers(node.input(input));
  const std::span values = node.integers(attribute);
  return {values.begin(), values.end()};
}

DType dtype_attribute(const Node& node, std::string_view attribute) {
  return dtype_from_onnx(node.integer(attribute));
}

DType dtype_attribute(const Node& node, std::string_view attribute, DType otherwise) {
  return node.integer(attribute, 0) == 0 ? otherwise : dtype_attribute(node, attribute);
}

}  // namespace falconet
