// The members of EagerOperations.
#pragma once

#include "runtime/eager_operations.h"

namespace falconet::eager {

Tensor run_copy(const Tensor& source, const Tensor& destination, const Tensor& mask);
void run_fill(const Tensor& destination, std::span<const double> values, const Tensor& mask);
Tensor run_convert(const Tensor& source, const Tensor& destination, const ConvertOptions& options);
Tensor run_arithmetic(Op op, const Tensor& a, const Tensor& b, Tensor result,
                      const ArithmeticOptions& options);

}  // namespace falconet::eager
