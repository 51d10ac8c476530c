// Vectors of bytes, for the kernels that only move data.
#pragma once

#include <cstdint>
#include <cstring>

#include "backends/cpu/kernels/simd/native_lanes.h"

namespace falconet::cpu::FALCONET_ISA {

/// These kernels are bound by memory, so wider vectors would only lengthen their tails.
using ByteTag = hn::CappedTag<std::uint8_t, 32>;
using Bytes = hn::Vec<ByteTag>;

inline constexpr ByteTag byte_tag;
inline constexpr Index byte_lanes = hn::MaxLanes(byte_tag);
/// Shuffles stay within blocks of this many bytes.
inline constexpr Index block_bytes = 16;
inline constexpr Index line_bytes = 64;

template <typename D>
HWY_INLINE hn::Vec<D> load_from(D d, const std::byte* source) {
  return hn::LoadU(d, reinterpret_cast<const hn::TFromD<D>*>(source));
}

template <typename V>
HWY_INLINE void store_to(V value, std::byte* target) {
  hn::StoreU(value, hn::DFromV<V>(), reinterpret_cast<hn::TFromV<V>*>(target));
}

/// The bytes from `target` up to the start of a cache line.
HWY_INLINE Index bytes_before_line(const std::byte* target) {
  return static_cast<Index>(-reinterpret_cast<std::uintptr_t>(target) % line_bytes);
}

/// Fills `pattern` by repeating the first `size` bytes of `pixel`.
HWY_INLINE void fill_pattern(const std::byte* pixel, Index size, std::byte* pattern, Index length) {
  std::memcpy(pattern, pixel, static_cast<std::size_t>(HWY_MIN(size, length)));
  for (Index done = size; done < length; done *= 2) {
    std::memcpy(pattern + done, pattern, static_cast<std::size_t>(HWY_MIN(done, length - done)));
  }
}

/// Calls `function` with an unsigned integer of `size` bytes.
template <typename Function>
HWY_INLINE auto with_element(Index size, Function function) {
  if (size == 1) return function(std::uint8_t{});
  if (size == 2) return function(std::uint16_t{});
  if (size == 4) return function(std::uint32_t{});
  return function(std::uint64_t{});
}

/// Intel's and AMD's cores reach their memory bandwidth with different access patterns.
HWY_INLINE bool is_intel() {
#if HWY_ARCH_X86
  return __builtin_cpu_is("intel");
#else
  return false;
#endif
}

}  // namespace falconet::cpu::FALCONET_ISA
