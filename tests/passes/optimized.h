// Runs a design with all optimizations, and holds it against the reference with any one rule or
// pass off or alone.
#pragma once

#include "support/sketch.h"

namespace falconet::testing {

Outcome optimized(const Design& design);

/// The primitives that remain.
inline std::string steps_of(const Design& design) {
  return optimized(design).primitives();
}

}  // namespace falconet::testing
