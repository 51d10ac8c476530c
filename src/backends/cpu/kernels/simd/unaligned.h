// Loads, stores and copies at any alignment, for vectors of any type.
#pragma once

#include <cstdint>

#include "backends/cpu/kernels/simd/loops.h"

namespace falconet::cpu {

using SixteenBytes = std::uint8_t __attribute__((vector_size(16)));

template <typename To, typename From>
FALCONET_INLINE inline To bits_as(From value) {
  return __builtin_bit_cast(To, value);
}

template <typename V>
FALCONET_INLINE inline V load_as(const void* source) {
  V value;
  __builtin_memcpy(&value, source, sizeof(value));
  return value;
}

template <typename V>
FALCONET_INLINE inline void store_to(void* target, V value) {
  __builtin_memcpy(target, &value, sizeof(value));
}

/// Copies a short run in a few overlapping pieces, which beats a call of memcpy.
FALCONET_INLINE inline void copy_bytes(const void* from, void* to, Index count) {
  const auto* source = static_cast<const std::uint8_t*>(from);
  auto* target = static_cast<std::uint8_t*>(to);
  const auto both_ends = [&]<typename Piece>(Piece /*tag*/) FALCONET_INLINE {
    const Index last = count - Index{sizeof(Piece)};
    store_to(target, load_as<Piece>(source));
    store_to(target + last, load_as<Piece>(source + last));
  };
  if (count >= 16) {
    for (Index i = 16; i + 16 < count; i += 16) {
      store_to(target + i, load_as<SixteenBytes>(source + i));
      __asm__("" : "+r"(i));  // Keeps the compiler from making this loop a memcpy.
    }
    both_ends(SixteenBytes{});
  } else if (count >= 8) {
    both_ends(std::uint64_t{});
  } else if (count >= 4) {
    both_ends(std::uint32_t{});
  } else if (count >= 2) {
    both_ends(std::uint16_t{});
  } else if (count == 1) {
    *target = *source;
  }
}

}  // namespace falconet::cpu
