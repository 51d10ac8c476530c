// The entry point of the feature `eager`. It is declared here because sessions use it too.
#pragma once

#include "core/feature.h"
#include "falconet/operations.h"
#include "ir/expression.h"

namespace falconet {

/// What the functions of falconet/operations.h call.
struct EagerOperations {
  Tensor (*copy)(const Tensor& source, const Tensor& destination, const Tensor& mask);
  void (*fill)(const Tensor& destination, std::span<const double> values, const Tensor& mask);
  Tensor (*convert)(const Tensor& source, const Tensor& destination, const ConvertOptions& options);
  Tensor (*combine)(Op op, const Tensor& a, const Tensor& b, Tensor destination,
                    const ArithmeticOptions& options);
};

extern const EntryPoint<const EagerOperations> eager_operations;

}  // namespace falconet
