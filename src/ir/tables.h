// Tables that lowering works out an entry at a time. Each serves one axis, so that it stays small
// beside the tensors.
#pragma once

#include <vector>

#include "core/limits.h"
#include "ir/builder.h"

namespace falconet {

/// An empty table with room for this shape. Throws if that is past the limits on memory.
template <typename T>
std::vector<T> reserve_table(const Shape& shape) {
  const Index count = checked_count({dtype_of<T>(), shape});
  check_memory_limit(count * Index{sizeof(T)});
  std::vector<T> table;
  table.reserve(static_cast<std::size_t>(count));
  return table;
}

/// Calls `visit` with 0 to count - 1, and gives up once the call's time has run out.
template <typename Visit>
void for_each_entry(Builder& b, Index count, Visit visit) {
  constexpr Index entries_per_check = 4096;
  for (Index number = 0; number < count; ++number) {
    if ((number + 1) % entries_per_check == 0) b.check_deadline();
    visit(number);
  }
}

/// The constant whose elements, in row-major order, are `entry(0)`, `entry(1)` and so on.
template <typename Entry>
Value tabulate(Builder& b, const Shape& shape, Entry entry) {
  auto table = reserve_table<std::invoke_result_t<Entry, Index>>(shape);
  for_each_entry(b, element_count(shape), [&](Index number) { table.push_back(entry(number)); });
  return b.constant(table, shape);
}

}  // namespace falconet
