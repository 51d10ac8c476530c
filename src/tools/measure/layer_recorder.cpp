#include "tools/measure/layer_recorder.h"

#include "tools/measure/statistics.h"

namespace falconet::tools {
namespace {

// More than a page can draw, and few enough that an endless loop cannot fill memory.
constexpr std::size_t longest_timeline = 20'000;

// Makes sure that every layer has a node to be named after.
StepInfo with_a_node(StepInfo step) {
  if (step.nodes.empty()) step.nodes.push_back({"(no node)", step.primitive});
  return step;
}

}  // namespace

double LayerTimes::in_layers_milliseconds() const {
  double sum = 0;
  for (const Layer& layer : layers) sum += layer.milliseconds;
  return sum;
}

Timing LayerRecorder::record(Workload& workload) {
  for (Entry& entry : entries_) {
    Layer& layer = entry.this_run;
    layer.calls = layer.step.multiply_adds = layer.step.bytes_read = layer.step.bytes_written = 0;
    layer.milliseconds = 0;
  }
  timeline_.clear();
  since_start_ = {};
  const Timing timing = workload.time(this);

  for (LayerCall& call : timeline_) call.start_milliseconds -= timing.set_up_milliseconds;
  for (Entry& entry : entries_) {
    entry.milliseconds_by_run.resize(total_by_run_.size());  // Zeros for the runs that it missed.
    entry.milliseconds_by_run.push_back(entry.this_run.milliseconds);
  }
  total_by_run_.push_back(timing.milliseconds);
  return timing;
}

LayerTimes LayerRecorder::times() const {
  const std::vector<std::size_t> runs = middle_half(total_by_run_);
  LayerTimes times;
  for (const Entry& entry : entries_) {
    times.layers.emplace_back(entry.this_run).milliseconds =
        mean_at(runs, entry.milliseconds_by_run);
  }
  times.between_milliseconds = mean_at(runs, total_by_run_) - times.in_layers_milliseconds();
  return times;
}

void LayerRecorder::node_entered(const NodeInfo& node) {
  if (next_ != nullptr) next_->node_entered(node);
}

void LayerRecorder::step_started(const StepInfo& step) {
  if (next_ != nullptr) next_->step_started(step);
}

void LayerRecorder::step_finished(const StepInfo& step, std::chrono::nanoseconds elapsed) {
  // Shapes are no part of the key: in a loop they may grow without end.
  key_.assign(step.primitive).append(step.kernel);
  if (!step.nodes.empty()) key_.append(1, '\0').append(step.nodes.front().name);
  const auto [found, is_new] = entry_by_key_.try_emplace(key_, entries_.size());
  if (is_new) entries_.push_back({{with_a_node(step)}});

  const double milliseconds = std::chrono::duration<double, std::milli>(elapsed).count();
  Layer& layer = entries_[found->second].this_run;
  layer.calls += 1;
  layer.milliseconds += milliseconds;
  if (!is_new) {
    layer.step.multiply_adds += step.multiply_adds;
    layer.step.bytes_read += step.bytes_read;
    layer.step.bytes_written += step.bytes_written;
  }
  if (timeline_.size() < longest_timeline) {
    timeline_.push_back({found->second, since_start_.milliseconds() - milliseconds, milliseconds});
  }
  if (next_ != nullptr) next_->step_finished(step, elapsed);
}

}  // namespace falconet::tools
