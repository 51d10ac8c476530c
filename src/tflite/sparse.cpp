// A sparse tensor is a tree, with a level for each axis and then one for each axis of a block. At a
// dense level a node has all its children. At a compressed one it has those that a segment lists.
#include "tflite/sparse.h"

#include <algorithm>
#include <cstring>
#include <ranges>
#include <utility>

#include "core/fail.h"
#include "graph/stored_tensors.h"
#include "tflite/schema.h"

namespace falconet::tflite {
namespace {

struct Level {
  Index extent = 0;
  Index stride = 0;  // In the dense tensor.
  bool is_compressed = false;
  std::vector<Index> segments{};
  std::vector<Index> indices{};
};

void require_sparsity(bool holds, std::string_view rule) {
  if (!holds) fail(ErrorCode::invalid_model, "in a sparse tensor, {}", rule);
}

template <typename T>
std::vector<Index> widened(const Table& list) {
  const std::vector values = list[Field<std::vector<T>>{0}];
  return {values.begin(), values.end()};
}

std::vector<Index> read_indices(std::uint8_t type, const Table& list) {
  switch (type) {
    case 1: return widened<std::int32_t>(list);
    case 2: return widened<std::uint16_t>(list);
    case 3: return widened<std::uint8_t>(list);
    default: return {};
  }
}

std::vector<Level> read_levels(const Table& sparsity, const Shape& shape) {
  const Integers order = sparsity[SparsityTable::traversal_order];
  const Integers blocked_axes = sparsity[SparsityTable::block_map];
  const Tables tables = sparsity[SparsityTable::levels];
  const std::size_t count = shape.size() + blocked_axes.size();
  require_sparsity(
      blocked_axes.size() <= shape.size() && tables.size() == count &&
          std::ranges::is_permutation(order, std::views::iota(0, static_cast<int>(count))),
      "each axis must have one level");

  std::vector<Level> axes;
  axes.reserve(count);
  const Strides strides = dense_strides(shape);
  for (int axis = 0; axis < shape.rank(); ++axis) axes.push_back({shape[axis], strides[axis]});
  for (const std::int32_t axis : blocked_axes) {
    const auto level = std::ranges::find(order, std::ssize(axes)) - order.begin();
    const Index size = tables.at(static_cast<std::size_t>(level), "level")[LevelTable::dense_size];
    require_sparsity(axis >= 0 && axis < shape.rank() && size > 0 && axes[axis].extent % size == 0,
                     "blocks must divide their axis");
    const Index stride = std::exchange(axes[axis].stride, axes[axis].stride * size);
    axes[axis].extent /= size;
    axes.push_back({size, stride});
  }

  std::vector<Level> levels;
  for (const std::int32_t axis : order) {
    const Table table = tables.at(levels.size(), "level");
    levels.push_back({axes[axis].extent, axes[axis].stride, table[LevelTable::is_compressed] != 0,
                      read_indices(table[LevelTable::segments_type], table[LevelTable::segments]),
                      read_indices(table[LevelTable::indices_type], table[LevelTable::indices])});
  }
  return levels;
}

// Walks the tree, and puts each value in its place.
struct TreeWalk {
  // `node` counts among the nodes of its level.
  void visit(std::span<const Level> levels, Index node, Index offset) {
    if (levels.empty()) {
      require_sparsity(values.size() >= element_size, "each index must have a value");
      std::memcpy(dense + offset * static_cast<Index>(element_size), values.data(), element_size);
      values = values.subspan(element_size);
      return;
    }
    const Level& level = levels.front();
    if (!level.is_compressed) {
      for (Index index = 0; index < level.extent; ++index) {
        visit(levels.subspan(1), node * level.extent + index, offset + index * level.stride);
      }
      return;
    }
    require_sparsity(node + 1 < std::ssize(level.segments), "each row must have a segment");
    const Index begin = level.segments[node];
    const Index end = level.segments[node + 1];
    require_sparsity(begin >= 0 && begin <= end && end <= std::ssize(level.indices) &&
                         end - begin <= level.extent,
                     "segments must lie in order within the indices");
    for (Index child = begin; child < end; ++child) {
      const Index index = level.indices[child];
      require_sparsity(index >= 0 && index < level.extent, "indices must lie within their axis");
      visit(levels.subspan(1), child, offset + index * level.stride);
    }
  }

  std::span<const std::byte> values;  // Those not yet placed.
  std::size_t element_size;
  std::byte* dense;
};

}  // namespace

StoredTensor densify(const Table& sparsity, std::span<const std::byte> values,
                     const TensorType& type) {
  const auto memory = zeros_for(type);
  if (type.count() == 0) return stored_in(memory, type);
  TreeWalk walk{values, size_of(type.dtype), memory->data()};
  walk.visit(read_levels(sparsity, type.shape), 0, 0);
  require_sparsity(walk.values.empty(), "each value must have an index");
  return stored_in(memory, type);
}

}  // namespace falconet::tflite
