// Single elements of every DType: classes of types, dispatch, and conversion.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>
#include <type_traits>
#include <utility>

#include "falconet/dtype.h"

namespace falconet {

constexpr bool is_float(DType dtype) {
  return dtype <= DType::f64;
}

constexpr bool is_half(DType dtype) {
  return dtype == DType::f16 || dtype == DType::bf16;
}

constexpr bool is_byte(DType dtype) {
  return dtype == DType::u8 || dtype == DType::i8;
}

constexpr bool is_signed_integer(DType dtype) {
  return dtype >= DType::i8 && dtype <= DType::i64;
}

constexpr bool is_unsigned_integer(DType dtype) {
  return dtype >= DType::u8 && dtype <= DType::u64;
}

constexpr bool is_integer(DType dtype) {
  return is_signed_integer(dtype) || is_unsigned_integer(dtype);
}

/// Calls `function` with a zero of the C++ type that `dtype` names.
template <typename Function>
decltype(auto) visit_element(DType dtype, Function&& function) {
  switch (dtype) {
    case DType::f32: return function(float{});
    case DType::f16: return function(Float16{});
    case DType::bf16: return function(BFloat16{});
    case DType::f64: return function(double{});
    case DType::i8: return function(std::int8_t{});
    case DType::i16: return function(std::int16_t{});
    case DType::i32: return function(std::int32_t{});
    case DType::i64: return function(std::int64_t{});
    case DType::u8: return function(std::uint8_t{});
    case DType::u16: return function(std::uint16_t{});
    case DType::u32: return function(std::uint32_t{});
    case DType::u64: return function(std::uint64_t{});
    case DType::boolean: break;
  }
  return function(bool{});
}

float to_float(Float16 value);

inline float to_float(BFloat16 value) {
  return std::bit_cast<float>(std::uint32_t{value.bits} << 16U);
}

/// Both round to nearest even, and keep infinities, subnormals, and NaN with the start of its
/// payload, as processors do.
Float16 to_float16(double value);
BFloat16 to_bfloat16(double value);

/// Converts as ONNX Cast does: integers wrap, and floats truncate toward zero. Where C++ leaves the
/// result open, a float wraps as if through 64 bits, saturates beyond those, and NaN gives zero.
template <typename To, typename From>
To cast_element(From value) {
  if constexpr (std::is_same_v<To, From>) {
    return value;
  } else if constexpr (std::is_class_v<From>) {
    return cast_element<To>(to_float(value));
  } else if constexpr (std::is_same_v<To, Float16>) {
    return to_float16(static_cast<double>(value));
  } else if constexpr (std::is_same_v<To, BFloat16>) {
    return to_bfloat16(static_cast<double>(value));
  } else if constexpr (std::is_same_v<To, bool>) {
    return value != 0;
  } else if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
    if (std::isnan(value)) return 0;
    if (value <= From{-0x1p63}) return std::numeric_limits<To>::min();
    if (value < From{0x1p63}) return static_cast<To>(static_cast<std::int64_t>(value));
    if (std::is_same_v<To, std::uint64_t> && value < From{0x1p64}) return static_cast<To>(value);
    return std::numeric_limits<To>::max();
  } else {
    return static_cast<To>(value);
  }
}

/// The integer of type `To` that is nearest to a double or an integer, with ties to even. NaN gives
/// zero.
template <typename To, typename From>
To saturate_element(From value) {
  using Limits = std::numeric_limits<To>;
  if constexpr (std::is_floating_point_v<From>) {
    if (std::isnan(value)) return 0;
    value = std::nearbyint(value);
    if (value <= static_cast<From>(Limits::min())) return Limits::min();
    if (value >= static_cast<From>(Limits::max())) return Limits::max();
  } else {
    if (std::cmp_less(value, Limits::min())) return Limits::min();
    if (std::cmp_greater(value, Limits::max())) return Limits::max();
  }
  return static_cast<To>(value);
}

/// The lowest and the highest value of an integer type, as near as doubles come.
std::pair<double, double> integer_limits(DType dtype);

/// Reads a `T` from an address of any alignment. Any non-zero byte is a true bool.
template <typename T>
T read_unaligned(const std::byte* address) {
  if constexpr (std::is_same_v<T, bool>) {
    return *address != std::byte{0};
  } else {
    T value;
    std::memcpy(&value, address, sizeof(T));
    return value;
  }
}

/// Reads an element of type `dtype` and casts it to `T`.
template <typename T>
T load_element(DType dtype, const std::byte* address) {
  return visit_element(dtype, [&]<typename Stored>(Stored /*tag*/) {
    return cast_element<T>(read_unaligned<Stored>(address));
  });
}

/// Casts `value` to `dtype` and writes it.
template <typename T>
void store_element(DType dtype, std::byte* address, T value) {
  visit_element(dtype, [&]<typename Stored>(Stored /*tag*/) {
    const auto stored = cast_element<Stored>(value);
    std::memcpy(address, &stored, sizeof(Stored));
  });
}

}  // namespace falconet
