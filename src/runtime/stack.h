// Collects one tensor from each iteration of a loop, and joins them along a new axis.
#pragma once

#include <vector>

#include "core/host_view.h"
#include "falconet/model.h"
#include "falconet/tensor.h"
#include "runtime/slot.h"

namespace falconet {

class Stack {
 public:
  /// `declared` gives the type when nothing is pushed.
  explicit Stack(const ValueInfo& declared);

  /// Takes a tensor, not a constant. Throws if the type differs from the first one's.
  void push(const Datum& entry);
  /// Appends zeros until there are `count` entries.
  void pad_to(Index count);

  /// `axis` may count from the end.
  Datum finish(Index axis = 0, bool reversed = false) const;

 private:
  TensorType type_;
  std::optional<DType> unrounded_;
  Index count_ = 0;
  std::vector<std::byte> bytes_;
  MemoryCharge charge_;
};

}  // namespace falconet
