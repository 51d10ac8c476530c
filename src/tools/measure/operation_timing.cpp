#include "tools/measure/operation_timing.h"

#include <algorithm>

#include "tools/runner/runner.h"

namespace falconet::tools {
namespace {

// A quick call is repeated for about this long in each sample, to hide the clock's own cost.
constexpr double least_sample_milliseconds = 0.2;

double milliseconds_per_call(const ReadyOperation& operation, int calls) {
  const Stopwatch stopwatch;
  for (int call = 0; call < calls; ++call) operation.run();
  return stopwatch.milliseconds() / calls;
}

}  // namespace

Measurement time_operation(const ReadyOperation& operation, int warmup, int samples) {
  Measurement measurement;
  double latest = measurement.first_run_milliseconds = milliseconds_per_call(operation, 1);
  for (int loop = 0; loop < warmup; ++loop) latest = milliseconds_per_call(operation, 1);
  const int calls = static_cast<int>(std::clamp(least_sample_milliseconds / latest, 1.0, 1e4));
  for (int loop = 0; loop < samples; ++loop) {
    measurement.samples.push_back(milliseconds_per_call(operation, calls));
  }
  return measurement;
}

}  // namespace falconet::tools
