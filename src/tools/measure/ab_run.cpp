#include "tools/measure/ab_run.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "tools/measure/attribution.h"

namespace falconet::tools {
namespace {

// Short, since a shared machine's speed changes within a second. Yet most of a turn's runs should
// find the caches as their own side left them.
constexpr double turn_milliseconds = 20;
constexpr int turns_per_round = 10;
// A prompt or a reply is itself many runs, and much longer than a turn should be.
constexpr int generation_turns_per_round = 3;
constexpr std::int64_t most_runs_per_turn = 200;

// A round has fresh processes, because the physical placement of its memory can cost a process a
// few percent. That makes the rounds independent, which the confidence interval assumes.
std::pair<Measurement, Measurement> run_round(const WorkerJob& first_job,
                                              const WorkerJob& second_job, Console& console) {
  Supervisor first(first_job, console);
  Supervisor second(second_job, console);
  const Measurement first_start = first.report();
  const Measurement second_start = second.report();
  if (first_start.failure || second_start.failure) return {first_start, second_start};
  // Cores differ: by design on a phone, and by their neighbours' load in a virtual machine.
  const SessionReport& one = first_start.session;
  const SessionReport& other = second_start.session;
  if (one.threads == 1 && other.threads == 1 && one.cores == other.cores) {
    platform::pin_to_same_core(first.process().id(), second.process().id());
  }

  const double slower =
      std::max(first_start.first_run_milliseconds, second_start.first_run_milliseconds);
  const auto runs = static_cast<std::int64_t>(
      std::clamp<double>(std::round(turn_milliseconds / slower), 1, most_runs_per_turn));
  const int turns = first_job.tokens.is_given() ? generation_turns_per_round : turns_per_round;
  for (int turn = 0; turn <= turns && !first.has_failed() && !second.has_failed(); ++turn) {
    for (Supervisor* side : {&first, &second}) {
      side->request(turn == 0 ? Phase::warm_up : Phase::comparing, runs);
    }
  }
  return {first.report(), second.report()};
}

// Samples with the same index were taken close together in time, so their ratio cancels drift.
double paired_ratio(const Measurement& a, const Measurement& b) {
  std::vector<double> ratios(a.samples.size());
  std::ranges::transform(b.samples, a.samples, ratios.begin(), std::divides());
  return median(ratios);
}

Measurement pool(const std::vector<Measurement>& rounds) {
  Measurement pooled = rounds.front();
  pooled.samples.clear();
  std::vector<LayerTimes> times;
  std::vector<double> planning;
  for (const Measurement& round : rounds) {
    pooled.samples.insert(pooled.samples.end(), round.samples.begin(), round.samples.end());
    times.push_back(round.times);
    planning.push_back(round.planning_milliseconds.value_or(0));
  }
  pooled.times = typical_times(times);
  pooled.planning_milliseconds = median(planning);
  return pooled;
}

}  // namespace

Comparison run_ab(const WorkerJob& a, const WorkerJob& b, double threshold_percent, int most_rounds,
                  Console& console) {
  std::vector<Measurement> rounds_of_a;
  std::vector<Measurement> rounds_of_b;
  std::vector<double> ratios;
  for (int round = 1; round <= most_rounds; ++round) {
    const bool b_starts = round % 2 == 0;
    auto [of_a, of_b] = b_starts ? run_round(b, a, console) : run_round(a, b, console);
    if (b_starts) std::swap(of_a, of_b);
    if (of_a.failure || of_b.failure) return {of_a, of_b, {}, round};

    ratios.push_back(paired_ratio(of_a, of_b));
    rounds_of_a.push_back(std::move(of_a));
    rounds_of_b.push_back(std::move(of_b));
    const Verdict verdict = verdict_of(estimate_ratio(ratios), threshold_percent);
    if (round >= fewest_rounds && verdict != Verdict::undecided) break;
    if (round == fewest_rounds && round < most_rounds) {
      console.note(message("{}: too noisy to tell yet; running more rounds", plain_text(a.name)));
    }
  }
  return {pool(rounds_of_a), pool(rounds_of_b), estimate_ratio(ratios),
          static_cast<int>(ratios.size())};
}

}  // namespace falconet::tools
