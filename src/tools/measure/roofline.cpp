#include "tools/measure/roofline.h"

#include <algorithm>
#include <barrier>
#include <cstring>
#include <thread>

#include "tools/runner.h"

namespace falconet::tools {
namespace {

// A roof is the best that was seen, since disturbances only ever slow a trial down.
constexpr int trials = 8;

// Enough independent sums to hide the latency of any core's multiply-add, and few enough for
// sixteen registers. Arm has thirty-two, and up to four pipelines to fill.
#if defined(__aarch64__)
constexpr int chains = 24;
#else
constexpr int chains = 12;
#endif
constexpr int steps_per_trial = 1 << 21;

constexpr std::int64_t bytes_per_trial = std::int64_t{1} << 27;

// Gives the number of multiply-adds. It is inlined, and so takes on its caller's instruction set.
template <typename Vector>
[[gnu::always_inline]] inline double multiply_and_add() {
  volatile float unknown = 0.5F;  // Keeps the compiler from working out or dropping the sums.
  const Vector factor = Vector{} + unknown;
  Vector sums[chains];
  for (Vector& sum : sums) sum = Vector{} + unknown;
  for (int step = 0; step < steps_per_trial; ++step) {
#pragma GCC unroll 24
    for (Vector& sum : sums) sum = sum * factor + factor;
  }
  for (const Vector& sum : sums) {
    for (std::size_t lane = 0; lane < sizeof(Vector) / sizeof(float); ++lane) unknown = sum[lane];
  }
  return double{steps_per_trial} * sizeof(sums) / sizeof(float);
}

using Floats4 = float __attribute__((vector_size(16)));

double multiply_and_add_baseline() {
  return multiply_and_add<Floats4>();
}

#if defined(__x86_64__)
using Floats8 = float __attribute__((vector_size(32)));
using Floats16 = float __attribute__((vector_size(64)));

[[gnu::target("avx2,fma")]] double multiply_and_add_avx2() {
  return multiply_and_add<Floats8>();
}

[[gnu::target("avx512f")]] double multiply_and_add_avx512() {
  return multiply_and_add<Floats16>();
}
#endif

auto* arithmetic_probe([[maybe_unused]] std::string_view isa) {
#if defined(__x86_64__)
  if (isa == "avx2") return multiply_and_add_avx2;
  if (isa == "avx512") return multiply_and_add_avx512;
#endif
  return multiply_and_add_baseline;
}

class CopyProbe {
 public:
  explicit CopyProbe(std::int64_t bytes) : source_(bytes / 2, 1), destination_(bytes / 2) {}

  /// Gives the bytes read and written.
  double operator()() {
    std::int64_t moved = 0;
    for (; moved < bytes_per_trial; moved += 2 * std::ssize(source_)) {
      std::memcpy(destination_.data(), source_.data(), source_.size());
      std::swap(source_, destination_);
    }
    return static_cast<double>(moved);
  }

 private:
  std::vector<char> source_;
  std::vector<char> destination_;
};

// Every thread runs its own copy of `probe`, all at once. Gives their work per second.
template <typename Probe>
double best_rate(const Probe& probe, int threads) {
  std::barrier together(threads);
  const auto take_part = [&] {
    Probe own = probe;
    double best = 0;
    for (int trial = 0; trial < trials; ++trial) {
      together.arrive_and_wait();
      const Stopwatch stopwatch;
      const double work = own();
      together.arrive_and_wait();
      best = std::max(best, work * threads / (stopwatch.milliseconds() / 1000));
    }
    return best;
  };
  std::vector<std::jthread> helpers;
  for (int helper = 1; helper < threads; ++helper) helpers.emplace_back(take_part);
  return take_part();
}

}  // namespace

double Roofline::least_milliseconds(const StepInfo& step, std::int64_t calls) const {
  const std::int64_t bytes = step.bytes_read + step.bytes_written;
  // The largest size that the step's bytes reach, so that the roof errs towards the faster cache.
  const Bandwidth* level = &bandwidths.front();
  for (const Bandwidth& candidate : bandwidths) {
    if (candidate.bytes * calls <= bytes) level = &candidate;
  }
  return 1000 * std::max(static_cast<double>(step.multiply_adds) / multiply_adds_per_second,
                         static_cast<double>(bytes) / level->bytes_per_second);
}

Roofline measure_roofline(std::string_view isa, int threads) {
  Roofline roofline{best_rate(arithmetic_probe(isa), threads), {}};
  for (std::int64_t bytes = 1 << 14; bytes <= 1 << 26; bytes *= 4) {
    roofline.bandwidths.push_back({bytes, best_rate(CopyProbe(bytes / threads), threads)});
  }
  return roofline;
}

}  // namespace falconet::tools
