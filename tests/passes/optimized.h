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

inline Value pointwise(Sketch& b, const Value& x, Index channels = 8) {
  return b.convolve(x, channels, square(1));
}

}  // namespace falconet::testing
