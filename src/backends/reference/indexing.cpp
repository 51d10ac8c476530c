// The primitives that follow indices, or find them.
#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "backends/reference/compute.h"
#include "backends/reference/loops.h"

namespace falconet::reference {
namespace {

// Fixed sizes let the compiler use a single move.
void copy_element(const std::byte* source, std::byte* target, Index size) {
  switch (size) {
    case 1: *target = *source; break;
    case 2: std::memcpy(target, source, 2); break;
    case 4: std::memcpy(target, source, 4); break;
    default: std::memcpy(target, source, 8); break;
  }
}

// Calls `visit` with the offset in `data` that each index leads to, and the offset in `other` of
// the index's own position.
template <typename Visit>
void follow_indices(const HostView& data, const HostView& indices, const HostView& other,
                    Index axis, const Deadline& deadline, Visit visit) {
  const int last = indices.shape.rank() - 1;
  const Strides across = with(data.strides, axis, 0);
  for_each_index(with(indices.shape, last, 1), deadline, [&](const AxisList& row) {
    const Index data_row = dot(row, across);
    const Index index_row = dot(row, indices.strides);
    const Index other_row = dot(row, other.strides);
    for (Index i = 0; i < indices.shape[last]; ++i) {
      const Index index = checked_index(indices.load<Index>(index_row + i * indices.strides[last]),
                                        data.shape[axis]);
      visit(data_row + i * across[last] + index * data.strides[axis],
            other_row + i * other.strides[last]);
    }
  });
}

// Keys order as their values do, with NaN last, so one comparison serves every type.
template <typename T>
std::uint64_t order_key(T value) {
  constexpr std::uint64_t sign = std::uint64_t{1} << 63U;
  if (std::isnan(value)) return ~std::uint64_t{0};
  if (value == 0) value = 0;  // Zeros of either sign are equal.
  const auto bits = std::bit_cast<std::uint64_t>(value);
  if (std::is_floating_point_v<T> && (bits & sign) != 0) return ~bits;
  return std::is_signed_v<T> ? bits ^ sign : bits;
}

// Fills `keys` from the elements that lie `stride` apart from `first`.
void load_keys(const HostView& view, Index first, Index stride, std::span<std::uint64_t> keys) {
  visit_wide(view.dtype, [&]<typename T>(T /*tag*/) {
    for (Index i = 0; std::uint64_t& key : keys) {
      key = order_key(view.load<T>(first + stride * i++));
    }
  });
}

// The row numbers in groups of equal rows, each rising. The groups are in the order of their values
// if `sorted`, and otherwise of their first members.
std::vector<std::vector<Index>> group_equal_rows(const HostView& rows, bool sorted,
                                                 const Deadline& deadline) {
  constexpr Index overhead_in_keys = 16;  // Of a node of the map, and a group.
  const Index length = rows.shape[1];
  check_memory_limit(rows.shape[0] * (length + overhead_in_keys) * Index{sizeof(std::uint64_t)});
  std::vector<std::uint64_t> keys(static_cast<std::size_t>(rows.count()));
  const auto keys_of = [&](Index row) {
    return std::span(keys.data() + row * length, static_cast<std::size_t>(length));
  };
  std::unordered_map<std::string_view, std::size_t> numbers;
  std::vector<std::vector<Index>> groups;
  for_each_index({rows.shape[0]}, deadline, [&](const AxisList& index) {
    const std::span row = keys_of(index[0]);
    load_keys(rows, index[0] * rows.strides[0], rows.strides[1], row);
    const auto [entry, is_new] = numbers.try_emplace(
        {reinterpret_cast<const char*>(row.data()), row.size_bytes()}, groups.size());
    (is_new ? groups.emplace_back() : groups[entry->second]).push_back(index[0]);
  });
  if (sorted) {
    std::ranges::sort(groups, std::ranges::lexicographical_compare,
                      [&](const std::vector<Index>& group) { return keys_of(group.front()); });
  }
  return groups;
}

}  // namespace

void run(const Cumulative& cumulative, const Operands& operands) {
  const HostView& input = operands.inputs[0];
  const HostView& output = operands.outputs[0];
  const Index axis = cumulative.axis;
  visit_wide(input.dtype, [&]<typename T>(T total) {
    for_each_index(with(input.shape, axis, 1), operands.deadline, [&](const AxisList& row) {
      const Index source = dot(row, input.strides);
      const Index target = dot(row, output.strides);
      for (Index i = 0; i < input.shape[axis]; ++i) {
        const T value = input.load<T>(source + i * input.strides[axis]);
        total = i == 0 ? value : combined(cumulative.combine, total, value);
        output.store(target + i * output.strides[axis], total);
      }
    });
  });
}

void run(const Gather& gather, const Operands& operands) {
  constexpr Index indices_per_check = 1024;
  const HostView& data = operands.inputs[0];
  const HostView& indices = operands.inputs[1];
  const HostView& output = operands.outputs[0];
  const auto size = static_cast<Index>(size_of(data.dtype));
  // What one index selects is a stack of runs along the last of these axes.
  std::array strides = {without(output.strides, gather.axis), without(data.strides, gather.axis)};
  const Shape extents = merge_axes(without(output.shape, gather.axis), strides);
  const Strides& to = strides[0];
  const Strides& from = strides[1];
  const Index length = extents.back();
  const bool is_contiguous = to.back() == 1 && from.back() == 1;

  for_each_index(without(extents, extents.rank() - 1), operands.deadline, [&](const AxisList& run) {
    const std::byte* sources = data.address(dot(run, from));
    std::byte* targets = output.address(dot(run, to));
    for (Index i = 0; i < indices.shape[0]; ++i) {
      if ((i + 1) % indices_per_check == 0) operands.deadline.check();
      const Index index =
          checked_index(indices.load<Index>(i * indices.strides[0]), data.shape[gather.axis]);
      const std::byte* source = sources + index * data.strides[gather.axis] * size;
      std::byte* target = targets + i * output.strides[gather.axis] * size;
      if (is_contiguous) {
        std::memcpy(target, source, static_cast<std::size_t>(length * size));
        continue;
      }
      for (Index j = 0; j < length; ++j) {
        copy_element(source + j * from.back() * size, target + j * to.back() * size, size);
      }
    }
  });
}

void run(const PartialGather& gather, const Operands& operands) {
  const auto count = operands.inputs[2].load<Index>(0);
  const std::array inputs = {operands.inputs[0], operands.inputs[1].part(0, 0, count)};
  const HostView output = operands.outputs[0].part(gather.axis, 0, count);
  if (count > 0) run(Gather{gather.axis}, {inputs, {&output, 1}, operands.deadline});
}

void run(const GatherElements& gather, const Operands& operands) {
  const HostView& data = operands.inputs[0];
  const HostView& output = operands.outputs[0];
  const auto size = static_cast<Index>(size_of(data.dtype));
  follow_indices(data, operands.inputs[1], output, gather.axis, operands.deadline,
                 [&](Index source, Index target) {
                   copy_element(data.data + source * size, output.data + target * size, size);
                 });
}

void run(const Scatter& scatter, const Operands& operands) {
  const HostView& updates = operands.inputs[2];
  const HostView& output = operands.outputs[0];
  copy_elements(operands.inputs[0], output);
  const auto for_each_update = [&](auto visit) {
    follow_indices(output, operands.inputs[1], updates, scatter.axis, operands.deadline, visit);
  };
  if (scatter.combine == Combine::replace) {
    const auto size = static_cast<Index>(size_of(output.dtype));
    return for_each_update([&](Index target, Index source) {
      copy_element(updates.data + source * size, output.data + target * size, size);
    });
  }
  visit_wide(output.dtype, [&]<typename T>(T /*tag*/) {
    for_each_update([&](Index target, Index source) {
      output.store(target,
                   combined(scatter.combine, output.load<T>(target), updates.load<T>(source)));
    });
  });
}

void run(const Sort& sort, const Operands& operands) {
  const HostView& input = operands.inputs[0];
  const HostView& output = operands.outputs[0];
  const Index axis = sort.axis;
  check_memory_limit(3 * input.shape[axis] * Index{sizeof(std::uint64_t)});
  std::vector<std::uint64_t> keys(static_cast<std::size_t>(input.shape[axis]));
  std::vector<std::pair<std::uint64_t, Index>> entries(keys.size());
  const auto kept = entries.begin() + output.shape[axis];
  for_each_index(with(input.shape, axis, 1), operands.deadline, [&](const AxisList& row) {
    load_keys(input, dot(row, input.strides), input.strides[axis], keys);
    for (std::size_t i = 0; i < keys.size(); ++i) {
      entries[i] = {sort.descending ? ~keys[i] : keys[i], static_cast<Index>(i)};
    }
    std::nth_element(entries.begin(), kept, entries.end());
    std::sort(entries.begin(), kept);
    Index target = dot(row, output.strides);
    for (auto entry = entries.begin(); entry != kept; ++entry, target += output.strides[axis]) {
      output.store(target, entry->second);
    }
  });
}

void run(const NonZero& /*non_zero*/, const Operands& operands) {
  const HostView& mask = operands.inputs[0];
  const HostView& coordinates = operands.outputs[0];
  const int last = mask.shape.rank() - 1;
  Index count = 0;
  for_each_index(with(mask.shape, last, 1), operands.deadline, [&](const AxisList& row) {
    const std::byte* flags = mask.address(dot(row, mask.strides));
    for (Index i = 0; i < mask.shape[last]; ++i) {
      if (flags[i * mask.strides[last]] == std::byte{0}) continue;
      for (int axis = 0; axis <= last; ++axis) {
        coordinates.store(axis * coordinates.strides[0] + count * coordinates.strides[1],
                          axis < last ? row[axis] : i);
      }
      ++count;
    }
  });
  operands.outputs[1].store(0, count);
}

void run(const Unique& unique, const Operands& operands) {
  const HostView& rows = operands.inputs[0];
  const HostView& firsts = operands.outputs[0];
  const HostView& memberships = operands.outputs[1];
  const HostView& sizes = operands.outputs[2];
  const std::vector groups = group_equal_rows(rows, unique.sorted, operands.deadline);
  Index count = 0;
  for (const std::vector<Index>& group : groups) {
    firsts.store(count * firsts.strides[0], group.front());
    sizes.store(count * sizes.strides[0], std::ssize(group));
    for (const Index row : group) memberships.store(row * memberships.strides[0], count);
    ++count;
  }
  operands.outputs[3].store(0, count);
}

}  // namespace falconet::reference
