// The element types of tensors.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <type_traits>

#include "falconet/export.h"

namespace falconet {

enum class DType : std::uint8_t {
  f32,
  f16,
  bf16,
  f64,
  i8,
  i16,
  i32,
  i64,
  u8,
  u16,
  u32,
  u64,
  boolean,
};

/// The bits of an IEEE 754 half-precision number.
struct Float16 {
  std::uint16_t bits;
};

/// The upper half of the bits of a float.
struct BFloat16 {
  std::uint16_t bits;
};

/// Bytes per element.
FALCONET_API std::size_t size_of(DType dtype);

/// The type's name as NumPy spells it: "float32", "uint8", "bool".
FALCONET_API std::string_view to_string(DType dtype);

/// The DType of a C++ element type.
template <typename T>
constexpr DType dtype_of() {
  using Element = std::remove_cv_t<T>;
  if constexpr (std::is_same_v<Element, bool>) {
    return DType::boolean;
  } else if constexpr (std::is_same_v<Element, Float16>) {
    return DType::f16;
  } else if constexpr (std::is_same_v<Element, BFloat16>) {
    return DType::bf16;
  } else if constexpr (std::is_same_v<Element, float>) {
    return DType::f32;
  } else if constexpr (std::is_same_v<Element, double>) {
    return DType::f64;
  } else {
    static_assert(std::is_integral_v<Element>, "not a tensor element type");
    constexpr bool is_signed = std::is_signed_v<Element>;
    if (sizeof(T) == 1) return is_signed ? DType::i8 : DType::u8;
    if (sizeof(T) == 2) return is_signed ? DType::i16 : DType::u16;
    if (sizeof(T) == 4) return is_signed ? DType::i32 : DType::u32;
    return is_signed ? DType::i64 : DType::u64;
  }
}

}  // namespace falconet
