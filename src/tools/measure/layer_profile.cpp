#include "tools/measure/layer_profile.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "tools/console/console.h"
#include "tools/measure/statistics.h"
#include "tools/runner/session_report.h"

namespace falconet::tools {
namespace {

// A fused chain can be dozens of nodes long.
constexpr std::size_t most_operators_named = 4;

std::string list_operators(const StepInfo& step) {
  std::vector<std::string> types;
  for (const NodeInfo& node : step.nodes) {
    if (types.size() == most_operators_named) return join(types, "+") + "+...";
    types.push_back(node.op_type);
  }
  return join(types, "+");
}

std::string list_shapes(const std::vector<Shape>& shapes) {
  std::vector<std::string> texts;
  texts.reserve(shapes.size());
  for (const Shape& shape : shapes) texts.push_back(to_string(shape));
  return join(texts, " ");
}

// Zero where the clock was too coarse to see any time pass.
double per(double amount, double milliseconds) {
  return milliseconds > 0 ? amount / milliseconds : 0;
}

}  // namespace

std::vector<std::string> LayerProfile::summary() const {
  const double in_layers = times.in_layers_milliseconds();
  std::vector<std::string> lines{
      message("{} on {}", model, describe(session)),
      message("{} layers take {:.3f} ms, and {:.3f} ms pass between them. Unprofiled, a run takes "
              "{:.3f} ms.",
              times.layers.size(), in_layers, times.between_milliseconds, unprofiled_milliseconds)};
  if (planning_milliseconds > 0) {
    lines.push_back(
        message("Planning takes {:.3f} ms of the time between layers.", planning_milliseconds));
  }
  if (session.gpu) lines.push_back("Asked of the driver: " + describe(session.gpu->driver_calls));
  std::ranges::copy(warnings_of(session), std::back_inserter(lines));
  if (!roofline) return lines;

  double least = 0;
  for (const Layer& layer : times.layers) {
    least += roofline->least_milliseconds(layer.step, layer.calls);
  }
  lines.push_back(message(
      "Measured roofline: {:.1f} GMAC/s; {:.0f} GB/s in cache, {:.0f} GB/s in memory. The layers "
      "reach {:.0f}% of it.",
      roofline->multiply_adds_per_second / 1e9, roofline->bandwidths.front().bytes_per_second / 1e9,
      roofline->bandwidths.back().bytes_per_second / 1e9, per(100 * least, in_layers)));
  return lines;
}

LayerProfile measure_profile(Workload& workload, std::string name, int loops) {
  LayerProfile profile;
  LayerRecorder recorder;
  std::vector<double> unprofiled;
  std::vector<double> profiled;
  std::vector<double> planning;
  double shown_milliseconds = std::numeric_limits<double>::infinity();
  for (int loop = 0; loop < loops; ++loop) {
    unprofiled.push_back(workload.time(nullptr).milliseconds);
    profile.session = workload.report();  // Profiling changes a GPU driver's calls.
    const Timing timing = recorder.record(workload);
    const double milliseconds = profiled.emplace_back(timing.milliseconds);
    planning.push_back(timing.planning_milliseconds);
    const double typical = median(unprofiled);
    if (std::abs(milliseconds - typical) < std::abs(shown_milliseconds - typical)) {
      shown_milliseconds = milliseconds;
      profile.timeline = recorder.timeline();
    }
  }
  profile.unprofiled_milliseconds = mean_at(middle_half(unprofiled), unprofiled);
  profile.planning_milliseconds = mean_at(middle_half(profiled), planning);
  profile.model = std::move(name);
  profile.times = recorder.times();
  if (profile.session.device == "cpu") {
    profile.roofline = measure_roofline(profile.session.isa, profile.session.threads);
  }
  return profile;
}

LayerFigures::LayerFigures(const Layer& layer, const LayerProfile& profile)
    : operators(list_operators(layer.step)),
      shapes(list_shapes(layer.step.input_shapes) + " -> " + list_shapes(layer.step.output_shapes)),
      percent_of_run(per(100 * layer.milliseconds, profile.times.in_layers_milliseconds())),
      giga_multiply_adds_per_second(
          per(static_cast<double>(layer.step.multiply_adds) / 1e6, layer.milliseconds)),
      gigabytes_per_second(
          per(static_cast<double>(layer.step.bytes_read + layer.step.bytes_written) / 1e6,
              layer.milliseconds)) {
  if (profile.roofline) {
    const double least = profile.roofline->least_milliseconds(layer.step, layer.calls);
    percent_of_roofline = per(100 * least, layer.milliseconds);
  }
}

}  // namespace falconet::tools
