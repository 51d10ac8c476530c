// Compares one model's times on A and B: their ratio, the verdict, and the layers responsible.
#pragma once

#include <cstdint>

#include "tools/console/console.h"
#include "tools/measure/record.h"
#include "tools/measure/statistics.h"

namespace falconet::tools {

enum class Verdict : std::uint8_t {
  regression,     ///< The whole interval lies past the threshold.
  no_regression,  ///< None of it does.
  undecided,
};

Verdict verdict_of(const Ratio& ratio, double threshold_percent);

struct Comparison {
  Measurement a;
  Measurement b;
  Ratio ratio;     ///< B's time over A's. Meaningless if a side failed.
  int rounds = 0;  ///< Zero for stored records.
};

/// Compares measurements that were not interleaved.
Comparison compare_stored(const Measurement& a, const Measurement& b);

void print_comparison(const Comparison& comparison, double threshold_percent, Console& console);

}  // namespace falconet::tools
