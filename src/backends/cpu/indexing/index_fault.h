// An index that is out of range, kept until the tasks are done, since they must not throw.
#pragma once

#include <atomic>

#include "ir/checked_index.h"

namespace falconet::cpu {

class IndexFault {
 public:
  explicit IndexFault(Index extent) : extent_(extent) {}

  /// Gives whether the index, which may count from the end, is valid. It then counts from the
  /// front.
  bool admits(Index& index) {
    const Index given = index;
    index += index < 0 ? extent_ : 0;
    if (static_cast<std::uint64_t>(index) < static_cast<std::uint64_t>(extent_)) [[likely]]
      return true;
    index_.store(given, std::memory_order_relaxed);
    has_fault_.store(true, std::memory_order_relaxed);
    return false;
  }

  void throw_if_any() const {
    if (has_fault_) checked_index(index_, extent_);
  }

 private:
  const Index extent_;
  std::atomic<Index> index_{0};
  std::atomic<bool> has_fault_{false};
};

}  // namespace falconet::cpu
