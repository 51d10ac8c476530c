// The strides that each value would have in a buffer of its own: the first half of layout.
#pragma once

#include <vector>

#include "backends/backend.h"

namespace falconet {

struct NaturalStrides {
  NaturalStrides(const Program& program, const Backend& backend);

  std::vector<StepTraits> layouts;  ///< By step; empty for a logical one.
  std::vector<Strides> strides;     ///< By value; empty for a constant.
  /// By step: a Concat, or a Reshape that no view expresses. It gathers its inputs into a buffer.
  std::vector<bool> gathers;
};

}  // namespace falconet
