// Measures two setups in turns, so that the machine's drift falls on both alike.
#pragma once

#include "tools/measure/comparison.h"
#include "tools/measure/supervisor.h"

namespace falconet::tools {

/// Fewer rounds say too little about their own scatter.
inline constexpr int fewest_rounds = 4;

/// Runs rounds until the verdict is clear, a side fails, or `most_rounds` are spent.
Comparison duel(const Job& a, const Job& b, double threshold_percent, int most_rounds,
                Console& console);

}  // namespace falconet::tools
