#include "tools/runner/values.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "core/tensor_access.h"
#include "tools/console/console.h"

namespace falconet::tools {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

// Without a floor, rounding around zero would look like a large error.
constexpr double least_scale = 1e-3;

// As many values as still fit on a line.
constexpr std::size_t most_values_listed = 10;

bool is_nan(double value) {
  return std::isnan(value);
}

std::vector<double> values_of(const Tensor& tensor) {
  return TensorAccess::view(tensor).to_vector<double>();
}

}  // namespace

std::string summarize(const Tensor& tensor) {
  std::vector<double> values = values_of(tensor);
  if (values.size() <= most_values_listed) {
    std::vector<std::string> listed;
    listed.reserve(values.size());
    for (const double value : values) {
      listed.push_back(is_float(tensor.dtype()) ? message("{:.5g}", value) : message("{}", value));
    }
    return join(listed, " ");
  }
  const std::size_t nans = std::erase_if(values, is_nan);
  if (values.empty()) return "all NaN";
  const auto [least, greatest] = std::ranges::minmax(values);
  const double mean =
      std::reduce(values.begin(), values.end()) / static_cast<double>(values.size());
  return message("min {:.5g}, mean {:.5g}, max {:.5g}{}", least, mean, greatest,
                 nans == 0 ? "" : message(", {} NaN", nans));
}

double ErrorSum::relative_error() const {
  const double floor = least_scale * least_scale * std::max(count, 1.0);
  return std::sqrt(squared_difference / std::max(squared_norm, floor));
}

Discrepancy measure_discrepancy(const Tensor& actual, const Tensor& expected) {
  if (actual.dtype() != expected.dtype() || actual.shape() != expected.shape()) {
    return {infinity, message("{} {} where {} {} is expected", actual.dtype(), actual.shape(),
                              expected.dtype(), expected.shape())};
  }
  const std::vector<double> got = values_of(actual);
  const std::vector<double> wanted = values_of(expected);
  ErrorSum sum;
  for (std::size_t index = 0; index < got.size(); ++index) {
    if (std::isfinite(got[index]) && std::isfinite(wanted[index])) {
      sum.add(got[index], wanted[index]);
    } else if (got[index] != wanted[index] &&
               !(std::isnan(got[index]) && std::isnan(wanted[index]))) {
      return {infinity,
              message("element {} is {} where {} is expected", index, got[index], wanted[index])};
    }
  }
  return {sum.relative_error(), message("relative error {:.1e}", sum.relative_error()),
          std::sqrt(sum.squared_difference)};
}

double default_tolerance(Precision precision) {
  switch (precision) {
    case Precision::fp16: return 3e-2;
    case Precision::bf16: return 1e-1;
    case Precision::fp32: break;
  }
  return 1e-3;
}

bool has_nan(const Tensor& tensor) {
  return std::ranges::any_of(values_of(tensor), is_nan);
}

}  // namespace falconet::tools
