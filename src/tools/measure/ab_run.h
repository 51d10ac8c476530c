// An A/B run: times two setups interleaved, so that the machine's drift affects both alike.
#pragma once

#include "tools/measure/comparison.h"
#include "tools/measure/supervisor.h"

namespace falconet::tools {

/// Fewer rounds give too poor an estimate of the variance.
inline constexpr int fewest_rounds = 4;

/// Runs rounds until the verdict is clear, a side fails, or `most_rounds` are spent.
Comparison run_ab(const WorkerJob& a, const WorkerJob& b, double threshold_percent, int most_rounds,
                  Console& console);

}  // namespace falconet::tools
