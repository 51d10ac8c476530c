// The histogram of an activation over all samples, and the choice of its quantization range.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "falconet/tensor.h"

namespace falconet::tools {

enum class RangeMethod : std::uint8_t {
  minmax,      ///< Clips nothing.
  percentile,  ///< Clips one value in 100,000 at each end.
  entropy,     ///< The least Kullback-Leibler divergence of the quantized distribution.
  mse,         ///< The least squared error from rounding and clipping together.
};

/// The reals that uint8 covers. Zero is always among them.
struct Interval {
  /// The grid from `lowest` to `highest`, shifted by under half a step to have zero on it.
  Quantization grid() const;

  float lowest = 0;
  float highest = 0;
};

/// Takes the same room for any number of values, and does not depend on their order.
class Histogram {
 public:
  /// False, with nothing added, if a value is NaN or infinite.
  [[nodiscard]] bool add(std::span<const float> values);

  Interval choose(RangeMethod method) const;

 private:
  static constexpr int bins = 8192;
  static constexpr int zero_bin = bins / 2;

  void widen(float magnitude);
  int bin_of(double value) const;
  double centre(int bin) const;
  Interval percentiles() const;
  double squared_error(Interval interval) const;
  double divergence(Interval interval) const;
  template <typename Cost>
  Interval minimize(const Cost& cost) const;

  Interval seen_;
  double bins_per_unit_ = 0;  // A power of two, so that widening merges whole bins.
  // Centred on zero. Zeros are left out: every grid holds them exactly.
  std::vector<std::int64_t> counts_ = std::vector<std::int64_t>(bins);
};

}  // namespace falconet::tools
