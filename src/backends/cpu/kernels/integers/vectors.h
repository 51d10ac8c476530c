// The compiler's generic vectors, in which the integer kernels do all that needs no intrinsics.
//
// An instruction set adds the functions of PortableIntegers, and its microkernels on top of those.
#pragma once

#include "backends/cpu/kernels/gemm/microkernel.h"
#include "backends/cpu/kernels/integers/kernels.h"
#include "backends/cpu/kernels/simd/unaligned.h"

namespace falconet::cpu {

/// All are `Count` lanes of 32 bits wide.
template <int Count>
struct IntegerVectors {
  static constexpr Index count = Count;
  static constexpr Index byte_count = 4 * Count;

  // GCC ignores this attribute on an alias whose size depends on a template parameter.
  // NOLINTBEGIN(*-using)
  typedef std::uint32_t Vector __attribute__((vector_size(4 * Count)));  ///< Accumulators.
  typedef std::int32_t Integers __attribute__((vector_size(4 * Count)));
  typedef float Floats __attribute__((vector_size(4 * Count)));
  typedef std::int16_t Int16s __attribute__((vector_size(4 * Count)));
  typedef Byte Bytes __attribute__((vector_size(4 * Count)));
  // NOLINTEND(*-using)
};

template <typename Q>
FALCONET_INLINE inline typename Q::Floats to_floats(typename Q::Vector sums) {
  return __builtin_convertvector(bits_as<typename Q::Integers>(sums), typename Q::Floats);
}

/// Interleaves sixteen channels of four lines.
FALCONET_INLINE inline void interleave_four(const SixteenBytes (&lines)[4], void* target) {
  using Pairs = std::uint16_t __attribute__((vector_size(16)));
  Pairs pairs[2][2];
  FALCONET_UNROLL
  for (int i = 0; i < 2; ++i) {
    const SixteenBytes a = lines[2 * i];
    const SixteenBytes b = lines[2 * i + 1];
    pairs[0][i] = bits_as<Pairs>(
        __builtin_shufflevector(a, b, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23));
    pairs[1][i] = bits_as<Pairs>(__builtin_shufflevector(a, b, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28,
                                                         13, 29, 14, 30, 15, 31));
  }
  auto* quarters = static_cast<Byte*>(target);
  FALCONET_UNROLL
  for (const auto& [a, b] : pairs) {
    store_to(quarters, __builtin_shufflevector(a, b, 0, 8, 1, 9, 2, 10, 3, 11));
    store_to(quarters + 16, __builtin_shufflevector(a, b, 4, 12, 5, 13, 6, 14, 7, 15));
    quarters += 32;
  }
}

}  // namespace falconet::cpu
