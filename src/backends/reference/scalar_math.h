// The meaning of each elementwise operation, on one number of a wide type.
#pragma once

#include <cstdint>

#include "ir/expression.h"

namespace falconet::reference {

/// Unused arguments are ignored. Comparisons give zero or one. Not for Op::cast or Op::select.
/// An integer divisor must not be zero.
double apply(Op op, double a, double b, double c);
std::int64_t apply(Op op, std::int64_t a, std::int64_t b, std::int64_t c);
std::uint64_t apply(Op op, std::uint64_t a, std::uint64_t b, std::uint64_t c);

}  // namespace falconet::reference
