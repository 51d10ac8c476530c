// Loop helpers that all kernels share: unrolling, and whole and partial vectors of a type `L`.
#pragma once

#include <cstdint>
#include <type_traits>
#include <utility>

#include "backends/cpu/kernels/operands.h"

// For lambdas in inner loops: one that is not inlined sends every register through memory.
#define FALCONET_INLINE __attribute__((always_inline))

// Before a loop of fixed length, so that the arrays which it indexes can live in registers. The
// sanitizers' preset defines it as nothing: with checks in every copy, the kernels compile for an
// hour.
#ifndef FALCONET_UNROLL
#define FALCONET_UNROLL _Pragma("GCC unroll 32")
#endif

namespace falconet::cpu {

/// Calls `body` with 0 to `Count - 1` as compile-time constants, for use in templates.
template <int Count, typename Body>
FALCONET_INLINE inline void unroll(Body body) {
  [&]<int... Numbers>(std::integer_sequence<int, Numbers...>) FALCONET_INLINE {
    (body(std::integral_constant<int, Numbers>{}), ...);
  }(std::make_integer_sequence<int, Count>{});
}

/// Calls `body` with 0 to `Count - 1`, in a loop that is unrolled only if `Unrolls`.
template <int Count, bool Unrolls, typename Body>
FALCONET_INLINE inline void repeat(Body body) {
  if constexpr (Unrolls) {
    unroll<Count>(body);
  } else {
    for (int i = 0; i < Count; ++i) body(i);
  }
}

/// Advances a pointer in an unrolled loop. Left alone, the compiler works out every multiple of the
/// stride beforehand, runs out of registers, and loads each one from the stack.
template <typename T>
FALCONET_INLINE inline void step(T*& pointer, Index stride) {
  pointer += stride;
  __asm__("" : "+r"(pointer));
}

/// Loads and stores whole vectors.
template <typename L>
struct AllLanes {
  typename L::Vector load(const typename L::Element* source) const { return L::load(source); }
  void store(typename L::Vector value, typename L::Element* target) const {
    L::store(value, target);
  }
};

/// The same for the tail of an array. The lanes past it read as zeros.
template <typename L>
struct FirstLanes {
  typename L::Vector load(const typename L::Element* source) const {
    return L::load_first(source, count);
  }
  void store(typename L::Vector value, typename L::Element* target) const {
    L::store_first(value, target, count);
  }

  Index count;
};

/// Calls `body(position, access)` for each vector of an array, with one of the two types above.
template <typename L, typename Body>
FALCONET_INLINE inline void for_each_vector(Index length, Body body) {
  Index position = 0;
  for (; position + L::count <= length; position += L::count) body(position, AllLanes<L>{});
  if (position < length) body(position, FirstLanes<L>{length - position});
}

/// Calls `body(position, vectors, access)` on runs of four vectors, then on single ones.
template <typename L, typename Body>
FALCONET_INLINE inline void for_each_vector_group(Index length, Body body) {
  constexpr int group = 4;
  Index position = 0;
  for (; position + group * L::count <= length; position += group * L::count) {
    body(position, std::integral_constant<int, group>{}, AllLanes<L>{});
  }
  for_each_vector<L>(length - position, [&](Index offset, auto access) FALCONET_INLINE {
    body(position + offset, std::integral_constant<int, 1>{}, access);
  });
}

/// Moves the last vector of an array back so that it overlaps the one before, and needs no mask.
/// This is for work that may be done twice. `next` is where the vector would start.
template <typename L>
FALCONET_INLINE inline Index overlapping_vector(Index next, Index length) {
  return next == 0 || next + L::count <= length ? next : length - L::count;
}

}  // namespace falconet::cpu
