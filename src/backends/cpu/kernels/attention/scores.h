// What both attention kernels do with a cache's rows, and with scores.
#pragma once

#include <cstring>

#include "backends/cpu/kernels/attention/kernels.h"
#include "backends/cpu/kernels/simd/float_lanes.h"
#include "backends/cpu/kernels/simd/typed_lanes.h"

namespace falconet::cpu::FALCONET_ISA {

/// The vector of the products. In portable code it is wider than that of the softmax.
using Products = FloatLanes;

inline constexpr Index cache_line_bytes = 64;

/// To the L2 cache. The address need not be valid.
HWY_INLINE void prefetch_row(const std::byte* first, Index offset, Index bytes) {
  const std::uintptr_t start = reinterpret_cast<std::uintptr_t>(first) + offset;
  for (Index line = 0; line < bytes; line += cache_line_bytes) {
    __builtin_prefetch(reinterpret_cast<const void*>(start + line), 0, 2);  // NOLINT(*-int-to-ptr)
  }
}

HWY_INLINE Index row_bytes(const AttentionJob& job, const CacheRows& cache) {
  return cache.size * (job.is_half ? Index{sizeof(Float16)} : Index{sizeof(float)});
}

inline Matrix<const float> widened_rows(const CacheRows& cache, Range rows, float* scratch) {
  const std::byte* source = cache.data + rows.begin * cache.stride;
  const Index stride = round_up(cache.size, lanes);
  const Index whole = cache.size / lanes * lanes;
  for (Index row = 0; row < rows.size(); ++row, source += cache.stride) {
    float* target = scratch + row * stride;
    for (Index i = 0; i < whole; i += lanes) {
      L::store(load_floats<Float16>(source + i * Index{sizeof(Float16)}), target + i);
    }
    if (whole == cache.size) continue;
    std::byte tail[vector_bytes<Float16>] = {};
    std::memcpy(tail, source + whole * Index{sizeof(Float16)},
                static_cast<std::size_t>(cache.size - whole) * sizeof(Float16));
    L::store(load_floats<Float16>(tail), target + whole);
  }
  return {scratch, stride};
}

/// Some rows of the first head as float32: where they lie, or converted into `scratch`.
HWY_INLINE Matrix<const float> float_rows(const CacheRows& cache, bool is_half, Range rows,
                                          float* scratch) {
  if (is_half) return widened_rows(cache, rows, scratch);
  return {reinterpret_cast<const float*>(cache.data + rows.begin * cache.stride),
          cache.stride / Index{sizeof(float)}};
}

/// Takes whole vectors.
inline void apply_soft_cap(float* scores, Index count, float cap) {
  const Vector inverse = L::splat(1 / cap);
  for (Index i = 0; i < count; i += lanes) {
    L::store(hn::Mul(tanh(hn::Mul(L::load(scores + i), inverse)), L::splat(cap)), scores + i);
  }
}

HWY_INLINE Vector with_bias(Vector scores, Vector bias) {
  return hn::IfThenElse(hn::Le(bias, L::splat(masking_bias)), bias, hn::Add(scores, bias));
}

/// Minus infinity where `keys` is not from `begin` up to `end`.
HWY_INLINE Vector masked_outside(Vector scores, Vector keys, Vector begin, Vector end) {
  return hn::IfThenElse(hn::And(hn::Le(begin, keys), hn::Lt(keys, end)), scores,
                        L::splat(-infinity));
}

/// An edge of a row's keys, counted from the start of a block, where a float holds it exactly.
HWY_INLINE float edge_within(Index edge, Range block) {
  return static_cast<float>(HWY_MIN(HWY_MAX(edge, block.begin), block.end) - block.begin);
}

}  // namespace falconet::cpu::FALCONET_ISA
