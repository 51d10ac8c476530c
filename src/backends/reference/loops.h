// What the reference loops share: wide types, and walking over indices.
#pragma once

#include <cmath>
#include <cstdint>
#include <limits>
#include <type_traits>
#include <utility>

#include "core/deadline.h"
#include "core/element.h"
#include "core/fail.h"
#include "core/geometry.h"
#include "core/host_view.h"
#include "ir/checked_index.h"
#include "ir/irregular_primitives.h"

namespace falconet::reference {

/// The type that elements of type `Stored` are computed in.
template <typename Stored>
using Wide =
    std::conditional_t<std::is_integral_v<Stored>,
                       std::conditional_t<std::is_signed_v<Stored>, std::int64_t, std::uint64_t>,
                       double>;

/// Calls `function` with a zero of the type that `dtype` is computed in.
template <typename Function>
decltype(auto) visit_wide(DType dtype, Function&& function) {
  if (is_float(dtype)) return function(double{});
  if (is_signed_integer(dtype)) return function(std::int64_t{});
  return function(std::uint64_t{});
}

/// Calls `visit` with every index of `shape` in row-major order, until the deadline passes.
template <typename Visit>
void for_each_index(const Shape& shape, const Deadline& deadline, Visit visit) {
  constexpr unsigned visits_per_check = 64;
  if (element_count(shape) == 0) return;
  AxisList index = AxisList::filled(shape.rank(), 0);
  unsigned visits = 0;
  do {
    if (++visits % visits_per_check == 0) deadline.check();
    visit(std::as_const(index));
  } while (advance(index, shape));
}

/// Throws unless a sample's length, which is data, lies within the `times` that there are.
inline void check_length(Index length, Index times) {
  if (length < 0 || length > times) {
    fail(ErrorCode::invalid_argument, "a sequence length of {} is outside 0 to {}", length, times);
  }
}

/// The type in which sums and products of `T` wrap instead of overflowing.
template <typename T>
using Wrapping = std::conditional_t<std::is_integral_v<T>, std::uint64_t, T>;

template <typename T>
T wrapping_add(T a, T b) {
  return static_cast<T>(static_cast<Wrapping<T>>(a) + static_cast<Wrapping<T>>(b));
}

template <typename T>
T wrapping_multiply(T a, T b) {
  return static_cast<T>(static_cast<Wrapping<T>>(a) * static_cast<Wrapping<T>>(b));
}

/// NaN if either is, like `smaller`.
template <typename T>
T larger(T a, T b) {
  return a > b || std::isnan(a) ? a : b;
}

template <typename T>
T smaller(T a, T b) {
  return a < b || std::isnan(a) ? a : b;
}

template <typename T>
T combined(Combine combine, T before, T value) {
  switch (combine) {
    case Combine::add: return wrapping_add(before, value);
    case Combine::multiply: return wrapping_multiply(before, value);
    case Combine::minimum: return smaller(before, value);
    case Combine::maximum: return larger(before, value);
    case Combine::replace: break;
  }
  return value;
}

/// The ends of a type's range, infinite for floats, in its wide type `T`.
template <typename T>
std::pair<T, T> range_of(DType dtype) {
  return visit_element(dtype, []<typename Stored>(Stored /*tag*/) -> std::pair<T, T> {
    if constexpr (std::is_integral_v<Stored>) {
      using Limits = std::numeric_limits<Stored>;
      return {static_cast<T>(Limits::min()), static_cast<T>(Limits::max())};
    } else {
      return {-std::numeric_limits<T>::infinity(), std::numeric_limits<T>::infinity()};
    }
  });
}

}  // namespace falconet::reference
