// The families of operators, one for each source file of this folder.
#pragma once

#include <array>
#include <span>

#include "ops/operator.h"

namespace falconet {

std::span<const Operator> shape_operators();

inline constexpr std::array families = {shape_operators};

}  // namespace falconet
