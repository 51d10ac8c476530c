// The families of operators that this build has, and the operators that it leaves out. The build
// generates both functions from the list in this folder's CMakeLists.txt.
#pragma once

#include <span>

#include "core/feature.h"
#include "ops/operator.h"

namespace falconet {

/// The function that ends a family's file.
using OperatorFamily = std::span<const Operator>();

std::span<OperatorFamily* const> operator_families();

struct LeftOutOperator {
  Operator named;  ///< It has only its name and its domain.
  const Feature& feature;
};

std::span<const LeftOutOperator> left_out_operators();

}  // namespace falconet
