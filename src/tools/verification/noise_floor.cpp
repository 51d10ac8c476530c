#include "tools/verification/noise_floor.h"

#include <algorithm>
#include <cmath>

#include "tools/measure/statistics.h"
#include "tools/verification/roundings.h"

namespace falconet::tools {
namespace {

// A tie falls either way in each draw, so this many leave one chance in 30,000 of missing it.
constexpr int draw_count = 16;

// As a share of the tolerance: far above the errors of correct arithmetic, and at the default
// tolerance small enough that only one byte in a hundred is flipped.
constexpr double dither_share = 0.25;

// The bound is this many times the mean distance, and this many standard deviations more. The
// distances of a large tensor hardly vary, so it gets a tight bound, and a small one a wide bound.
constexpr double mean_margin = 1.25;
constexpr double deviation_margin = 4;

double bound_of(const std::vector<double>& distances) {
  const double typical = mean(distances);
  double squares = 0;
  for (const double distance : distances) squares += (distance - typical) * (distance - typical);
  const double deviation = std::sqrt(squares / static_cast<double>(distances.size()));
  return mean_margin * typical + deviation_margin * deviation;
}

}  // namespace

NoiseFloor::NoiseFloor(Document document, Evaluate evaluate, const Setup& setup, double tolerance,
                       Draws draws)
    : document_(std::move(document)),
      evaluate_(std::move(evaluate)),
      amplitude_(dither_share *
                 std::min(tolerance, default_tolerance(parse_precision(setup.precision)))),
      draws_(draws) {
  setup_.threads = setup.threads;
  setup_.timeout_seconds = setup.timeout_seconds;
}

bool NoiseFloor::explains(const std::string& value, const Discrepancy& discrepancy) {
  if (!std::exchange(is_measured_, true)) measure();
  std::vector distances = distances_[value];
  const bool shape_varies = std::erase_if(distances, [](double d) { return std::isinf(d); }) > 0;
  if (distances.empty() || std::isinf(discrepancy.distance)) return shape_varies;
  return discrepancy.distance <= bound_of(distances);
}

void NoiseFloor::measure() {
  Values previous;
  for (int draw = 0; draw < draw_count; ++draw) {
    Document varied = document_;
    const bool is_reseeded = draws_ == Draws::other && reseed(varied, draw);
    if (!add_dither(varied, amplitude_, draw) && !is_reseeded) return;
    Values values = evaluate_(varied, setup_);
    for (const auto& [name, tensor] : previous) {
      const auto found = values.find(name);
      if (found == values.end()) continue;
      distances_[name].push_back(measure_discrepancy(found->second, tensor).distance);
    }
    previous = std::move(values);
  }
}

}  // namespace falconet::tools
