#include "tools/measure/comparison.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "core/arithmetic.h"
#include "tools/measure/attribution.h"
#include "tools/runner/session_report.h"

namespace falconet::tools {
namespace {

// The method of batch means: consecutive runs are correlated, so a batch counts as one measurement.
constexpr Index batches_per_record = 5;

constexpr std::size_t kinds_listed = 5;
constexpr std::size_t groups_listed = 8;

double median_of_batch(const std::vector<double>& samples, Index batches, Index batch) {
  const Range range = even_part(std::ssize(samples), batches, batch);
  return median({samples.begin() + range.begin, samples.begin() + range.end});
}

std::string describe_verdict(const Comparison& comparison, double threshold_percent) {
  const Ratio& ratio = comparison.ratio;
  switch (verdict_of(ratio, threshold_percent)) {
    case Verdict::regression:
      return message("REGRESSION: B is slower by more than {}%", threshold_percent);
    case Verdict::undecided:
      return message("UNDECIDED: too noisy to tell whether B is slower by more than {}%; {}",
                     threshold_percent,
                     comparison.rounds > 0 ? "raise --rounds, or quieten the machine"
                                           : "record more --loops, or interleave with --a and --b");
    case Verdict::no_regression: break;
  }
  if (ratio.high < 1) return "no regression: B is faster";
  if (ratio.low > 1) {
    return message("no regression: B is slower, by less than {}%", threshold_percent);
  }
  return "no regression: no difference that stands out from the noise";
}

std::string describe_side(const Measurement& side) {
  std::vector<std::string> shapes;
  shapes.reserve(side.inputs.size());
  for (const MeasuredInput& input : side.inputs) shapes.push_back(to_string(input.shape));
  return message("{:.3f} ms on {}; inputs {}", median(side.samples), describe(side.session),
                 shapes.empty() ? "none" : join(shapes, " "));
}

std::vector<std::string> row_of(const std::string& title, const Difference& difference) {
  return {title, message("{:.3f}", difference.a.milliseconds),
          message("{:.3f}", difference.b.milliseconds),
          message("{:+.3f}", difference.milliseconds())};
}

std::string kernel_change(const Difference& group) {
  const auto list = [](const Cost& cost) {
    return cost.kernels.empty() ? "(not run)" : join(cost.kernels, " + ");
  };
  return list(group.a) == list(group.b) ? list(group.a) : list(group.a) + " -> " + list(group.b);
}

std::span<const Difference> first(std::size_t count, const std::vector<Difference>& list) {
  return std::span(list).first(std::min(count, list.size()));
}

// Prints what a GPU's driver was asked to do. Returns whether that explains the difference, in
// which case listing layers would only mislead.
bool print_submission(const Comparison& comparison, const Difference& in_layers,
                      const Difference& between, Console& console) {
  constexpr double least_share = 4;  // Of the layers' change, which is never quite zero.
  const std::optional<GpuReport>& a = comparison.a.session.gpu;
  const std::optional<GpuReport>& b = comparison.b.session.gpu;
  if (!a || !b) return false;
  const bool explains =
      std::abs(between.milliseconds()) > least_share * std::abs(in_layers.milliseconds());
  if (explains) {
    console.print(
        "  No layer is to blame: submission and transfers changed by {:+.3f} ms, and the "
        "kernels by {:+.3f} ms.",
        between.milliseconds(), in_layers.milliseconds());
  }
  if (explains || a->driver_calls != b->driver_calls) {
    console.print("  A asks of the driver: {}", describe(a->driver_calls));
    console.print("  B asks of the driver: {}", describe(b->driver_calls));
  }
  return explains;
}

void print_causes(const Comparison& comparison, Console& console) {
  const LayerTimes& a = comparison.a.times;
  const LayerTimes& b = comparison.b.times;
  const Difference in_layers{.a = {a.in_layers_milliseconds()}, .b = {b.in_layers_milliseconds()}};
  const Difference between{.a = {a.between_milliseconds}, .b = {b.between_milliseconds}};
  if (print_submission(comparison, in_layers, between, console)) return;
  if (std::abs(between.milliseconds()) > std::abs(in_layers.milliseconds())) {
    console.print(
        "  Most of the difference lies between layers: in planning, control flow, or "
        "moving inputs and outputs.");
  }

  const Attribution attribution = attribute(a, b);
  Table kinds({"  kind of layer", ">A ms", ">B ms", ">change"});
  for (const Difference& kind : first(kinds_listed, attribution.kinds)) {
    kinds.add(row_of(message("  {} x{}", kind.name, kind.count), kind));
  }
  kinds.add(row_of("  (between layers)", between));
  const Difference planning{.a = {comparison.a.planning_milliseconds.value_or(0)},
                            .b = {comparison.b.planning_milliseconds.value_or(0)}};
  if (planning.a.milliseconds > 0 || planning.b.milliseconds > 0) {
    kinds.add(row_of("  (of which planning)", planning));
  }
  console.blank_line();
  console.print(kinds);

  Table groups({"  layer", ">A ms", ">B ms", ">change", "kernel"});
  for (const Difference& group : first(groups_listed, attribution.groups)) {
    const std::string others = group.count > 1 ? message(" +{}", group.count - 1) : "";
    std::vector<std::string> row = row_of("  " + group.name + others, group);
    row.push_back(kernel_change(group));
    groups.add(row);
  }
  console.blank_line();
  console.print(groups);
}

}  // namespace

Verdict verdict_of(const Ratio& ratio, double threshold_percent) {
  const double limit = 1 + threshold_percent / 100;
  if (ratio.low > limit) return Verdict::regression;
  return ratio.high <= limit ? Verdict::no_regression : Verdict::undecided;
}

Comparison compare_stored(const Measurement& a, const Measurement& b) {
  const Index batches =
      std::min<Index>({batches_per_record, std::ssize(a.samples), std::ssize(b.samples)});
  std::vector<double> ratios(batches);
  for (Index batch = 0; batch < batches; ++batch) {
    ratios[batch] =
        median_of_batch(b.samples, batches, batch) / median_of_batch(a.samples, batches, batch);
  }
  return {a, b, estimate_ratio(ratios)};
}

void print_comparison(const Comparison& comparison, double threshold_percent, Console& console) {
  const auto& [a, b, ratio, rounds] = comparison;
  console.print("{}: {}", a.name, describe_verdict(comparison, threshold_percent));
  console.print("  B/A {:.3f}, 95% interval {:.3f} to {:.3f}{}", ratio.estimate, ratio.low,
                ratio.high, rounds > 0 ? message(", from {} interleaved rounds", rounds) : "");
  console.print("  A: {}", describe_side(a));
  console.print("  B: {}", describe_side(b));
  if (a.hash != b.hash) console.print("  The two model files differ.");

  const bool may_be_equal = ratio.low <= 1 && ratio.high >= 1;
  if (!may_be_equal || verdict_of(ratio, threshold_percent) == Verdict::undecided) {
    print_causes(comparison, console);
  }
}

}  // namespace falconet::tools
