// Lets the tokens of a decoder share plans, where the caller keeps KV caches with rows to spare.
//
// GroupQueryAttention is told how many rows are in use by the sum of a mask, and takes the mask's
// length only as a bound. So zeros at the end of the mask change no result, as long as the caches
// have that many rows, and a mask that grows with each token need not have a new shape each time.
#pragma once

#include <optional>
#include <vector>

#include "runtime/graph_runner.h"

namespace falconet {

class MaskPadding {
 public:
  /// Absent unless the graph has an input that it uses in just that way.
  static std::optional<MaskPadding> find(const Graph& graph);

  /// Lengthens the mask that is bound, if the caches that are bound have room.
  void apply(GraphRunner& runner) const;

 private:
  NameId mask_ = omitted;
  std::vector<NameId> pasts_;
};

}  // namespace falconet
