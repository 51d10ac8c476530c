// Summarizes a tensor's values, and measures their error against expected ones.
#pragma once

#include <limits>
#include <map>
#include <string>

#include "falconet/session.h"

namespace falconet::tools {

/// Tensors by name.
using Values = std::map<std::string, Tensor>;

/// A few values in full, and more by their range and mean.
std::string summarize(const Tensor& tensor);

bool has_nan(const Tensor& tensor);

/// Accumulates the relative error that Discrepancy defines, one value at a time.
struct ErrorSum {
  void add(double actual, double expected) {
    squared_difference += (actual - expected) * (actual - expected);
    squared_norm += expected * expected;
    ++count;
  }
  double relative_error() const;

  double squared_difference = 0;
  double squared_norm = 0;
  double count = 0;
};

struct Discrepancy {
  /// The norm of the difference over the norm of the expected values, which count as at least
  /// 0.001 each. Infinite if the types or shapes differ, or the places of NaNs or infinities.
  double relative_error = 0;
  std::string description;
  double distance = std::numeric_limits<double>::infinity();  ///< The norm of the difference.
};

Discrepancy measure_discrepancy(const Tensor& actual, const Tensor& expected);

/// The relative error that rounding in this precision explains.
double default_tolerance(Precision precision);

}  // namespace falconet::tools
