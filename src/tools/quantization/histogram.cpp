#include "tools/quantization/histogram.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

namespace falconet::tools {
namespace {

constexpr int highest_level = 255;
constexpr double clipped_share = 1e-5;

// Each end of the range is tried at this many places, each a constant factor inside the last.
constexpr int candidate_count = 96;
constexpr float candidate_factor = 0.97F;

// Scales multiply to a bias's, which must stay a normal float.
constexpr float narrowest_range = 1e-12F;

int level_of(double value, const Quantization& grid) {
  return static_cast<int>(
      std::clamp<double>(std::floor(value / grid.scale + 0.5) + grid.zero_point, 0, highest_level));
}

}  // namespace

// A value that was always zero may not stay so, and gets the range from 0 to 1.
Quantization Interval::grid() const {
  const float width = highest - lowest;
  if (width < narrowest_range) return {1.0F / highest_level, 0};
  const float scale = width / highest_level;
  return {scale, static_cast<std::int32_t>(std::lround(-lowest / scale))};
}

bool Histogram::add(std::span<const float> values) {
  Interval seen = seen_;
  bool is_finite = true;
  for (const float value : values) {
    seen = {std::min(seen.lowest, value), std::max(seen.highest, value)};
    is_finite &= std::isfinite(value);
  }
  if (!is_finite) return false;
  seen_ = seen;
  widen(std::max({-seen.lowest, seen.highest, narrowest_range}));
  for (const float value : values) counts_[bin_of(value)] += value != 0 ? 1 : 0;
  return true;
}

void Histogram::widen(float magnitude) {
  const double wanted = std::ldexp(zero_bin, -(std::ilogb(magnitude) + 1));
  if (wanted == bins_per_unit_) return;
  const double shrinking = bins_per_unit_ > 0 ? wanted / bins_per_unit_ : 1;
  const std::vector narrow = std::exchange(counts_, std::vector<std::int64_t>(bins));
  for (int bin = 0; bin < bins; ++bin) {
    counts_[static_cast<int>(std::floor((bin - zero_bin) * shrinking)) + zero_bin] += narrow[bin];
  }
  bins_per_unit_ = wanted;
}

int Histogram::bin_of(double value) const {
  return static_cast<int>(value * bins_per_unit_ + zero_bin);
}

double Histogram::centre(int bin) const {
  return (bin - zero_bin + 0.5) / bins_per_unit_;
}

Interval Histogram::choose(RangeMethod method) const {
  if (seen_.lowest == seen_.highest) return seen_;
  switch (method) {
    case RangeMethod::percentile: return percentiles();
    case RangeMethod::entropy: return minimize([&](Interval tried) { return divergence(tried); });
    case RangeMethod::mse: return minimize([&](Interval tried) { return squared_error(tried); });
    case RangeMethod::minmax: break;
  }
  return seen_;
}

Interval Histogram::percentiles() const {
  const double spare = clipped_share * std::reduce(counts_.begin(), counts_.end());
  int first = 0;
  int last = bins - 1;
  for (double clipped = counts_[first]; clipped <= spare;) clipped += counts_[++first];
  for (double clipped = counts_[last]; clipped <= spare;) clipped += counts_[--last];
  const double half_bin = 0.5 / bins_per_unit_;
  return {std::clamp<float>(centre(first) - half_bin, seen_.lowest, 0),
          std::clamp<float>(centre(last) + half_bin, 0, seen_.highest)};
}

// Moves one end at a time. The ends hardly affect each other, so two rounds settle them.
template <typename Cost>
Interval Histogram::minimize(const Cost& cost) const {
  Interval best = seen_;
  double least = cost(best);
  for (const auto end : {&Interval::highest, &Interval::lowest, &Interval::highest}) {
    Interval tried = best;
    tried.*end = seen_.*end;
    for (int candidate = 0; candidate < candidate_count && tried.*end != 0; ++candidate) {
      if (const double found = cost(tried); found < least) {
        least = found;
        best = tried;
      }
      tried.*end *= candidate_factor;
    }
  }
  return best;
}

double Histogram::squared_error(Interval interval) const {
  const Quantization grid = interval.grid();
  double sum = 0;
  for (int bin = bin_of(seen_.lowest); bin <= bin_of(seen_.highest); ++bin) {
    const double value = centre(bin);
    const double error = (level_of(value, grid) - grid.zero_point) * double{grid.scale} - value;
    sum += counts_[bin] * error * error;
  }
  return sum;
}

// Between the clipped distribution and the one in which each level's share of the unclipped values
// is spread evenly over its bins. Coarse steps lose detail; clipping piles values up at the ends.
double Histogram::divergence(Interval interval) const {
  const Quantization grid = interval.grid();
  const int first = bin_of(interval.lowest);
  const int last = bin_of(interval.highest);
  std::vector<double> clipped(counts_.begin() + first, counts_.begin() + last + 1);
  const double inside = std::reduce(clipped.begin(), clipped.end());
  clipped.front() += std::reduce(counts_.begin(), counts_.begin() + first);
  clipped.back() += std::reduce(counts_.begin() + last + 1, counts_.end());
  const double total = std::reduce(clipped.begin(), clipped.end());

  std::array<double, highest_level + 1> level_counts{};
  std::array<double, highest_level + 1> level_bins{};
  for (int bin = first; bin <= last; ++bin) {
    level_counts[level_of(centre(bin), grid)] += counts_[bin];
    level_bins[level_of(centre(bin), grid)] += clipped[bin - first] > 0 ? 1 : 0;
  }
  double sum = 0;
  for (int bin = first; bin <= last; ++bin) {
    const double share = clipped[bin - first] / total;
    if (share == 0) continue;
    const int level = level_of(centre(bin), grid);
    // A level that holds only clipped values counts as having had one of its own.
    const double spread = std::max(level_counts[level], 1.0) / level_bins[level];
    sum += share * std::log(share * std::max(inside, 1.0) / spread);
  }
  return sum;
}

}  // namespace falconet::tools
