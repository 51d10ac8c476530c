// Collects the time of each layer over any number of runs.
#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "falconet/run_options.h"
#include "tools/runner/workload.h"

namespace falconet::tools {

/// A step of the plan, with all its calls in one run added up: a step inside a loop has many.
struct Layer {
  StepInfo step;
  std::int64_t calls = 0;
  double milliseconds = 0;

  const NodeInfo& node() const { return step.nodes.front(); }
};

struct LayerTimes {
  std::vector<Layer> layers;  ///< In the order in which they first ran.
  /// The rest of a run: binding inputs and outputs, finding or making plans, driving control flow,
  /// and the recorder's own work.
  double between_milliseconds = 0;

  double in_layers_milliseconds() const;
};

/// One call of a layer, timed from the start of its run.
struct LayerCall {
  std::size_t layer = 0;
  double start_milliseconds = 0;
  double milliseconds = 0;
};

class LayerRecorder : public RunObserver {
 public:
  /// Every event is passed on to `next`, if there is one.
  explicit LayerRecorder(RunObserver* next = nullptr) : next_(next) {}

  /// Runs once.
  Timing record(Workload& workload);
  /// Replaces the total time of the latest run.
  void override_total(double milliseconds) { total_by_run_.back() = milliseconds; }

  /// Each layer's mean time over the runs so far, less the fastest and the slowest quarter of them.
  LayerTimes times() const;

  /// The latest run's calls; of a very long run, the first ones.
  const std::vector<LayerCall>& timeline() const { return timeline_; }

 private:
  struct Entry {
    Layer this_run;
    std::vector<double> milliseconds_by_run{};
  };

  void node_entered(const NodeInfo& node) override;
  void step_started(const StepInfo& step) override;
  void step_finished(const StepInfo& step, std::chrono::nanoseconds elapsed) override;

  RunObserver* next_;
  std::vector<Entry> entries_;
  std::unordered_map<std::string, std::size_t> entry_by_key_;
  std::string key_;  // Kept, so that a step allocates nothing once it has been seen.
  std::vector<double> total_by_run_;
  std::vector<LayerCall> timeline_;
  Stopwatch since_start_;
};

}  // namespace falconet::tools
