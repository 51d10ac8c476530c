// Loops over elements of any type, which the compiler vectorizes. Highway lacks much of the
// arithmetic on integers, and these kernels are too many to tune one by one.
#pragma once

#include <cstring>
#include <type_traits>

#include "backends/cpu/kernels/simd/loops.h"

namespace falconet::cpu::FALCONET_ISA {

/// Calls `body(i)` for each position. No call may read what another writes.
template <typename Body>
FALCONET_INLINE inline void for_each_element(Index count, Body body) {
#pragma omp simd
  for (Index i = 0; i < count; ++i) body(i);
}

/// Bools are computed as bytes, which vectorize better.
template <typename T>
using Number = std::conditional_t<std::is_same_v<T, bool>, std::uint8_t, T>;

/// The element may be unaligned, here and in `put`.
template <typename T>
FALCONET_INLINE inline Number<T> get(const std::byte* elements, Index i) {
  Number<T> value;
  std::memcpy(&value, elements + i * Index{sizeof(T)}, sizeof(T));
  if constexpr (std::is_same_v<T, bool>) return value != 0 ? 1 : 0;
  return value;
}

template <typename T>
FALCONET_INLINE inline void put(std::byte* elements, Index i, T value) {
  std::memcpy(elements + i * Index{sizeof(T)}, &value, sizeof(T));
}

/// As a type whose arithmetic wraps, where an integer's would overflow.
template <typename T>
FALCONET_INLINE inline auto wrapping(T value) {
  if constexpr (std::is_floating_point_v<T>) {
    return value;
  } else {
    return static_cast<std::conditional_t<sizeof(T) == 8, std::uint64_t, std::uint32_t>>(value);
  }
}

template <typename T>
FALCONET_INLINE inline bool is_nan(T value) {
  if constexpr (std::is_floating_point_v<T>) return __builtin_isnan(value) != 0;
  return false;
}

/// For add, multiply, minimum and maximum. The last two give NaN if either argument is.
template <Op Operation, typename T>
FALCONET_INLINE inline T combined(T a, T b) {
  if constexpr (Operation == Op::add) return static_cast<T>(wrapping(a) + wrapping(b));
  if constexpr (Operation == Op::multiply) return static_cast<T>(wrapping(a) * wrapping(b));
  const T extreme = (Operation == Op::minimum ? a < b : b < a) ? a : b;
  return is_nan(a) ? a : extreme;
}

}  // namespace falconet::cpu::FALCONET_ISA
