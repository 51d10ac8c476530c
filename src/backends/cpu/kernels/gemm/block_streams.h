// How the kernels for compact weights read them: in streams, with block parameters of any type.
#pragma once

#include "backends/cpu/kernels/gemm/block_kernels.h"
#include "backends/cpu/kernels/gemm/epilogue.h"

namespace falconet::cpu {

inline constexpr Index cache_line_bytes = 64;

/// The values are the compiler's degrees of locality.
enum class CacheLevel : std::uint8_t { l2 = 2, l1 = 3 };

template <Index Bytes, CacheLevel Level = CacheLevel::l1>
FALCONET_INLINE inline void prefetch_lines(const std::byte* first) {
  FALCONET_UNROLL
  for (Index line = 0; line < Bytes; line += cache_line_bytes) {
    __builtin_prefetch(first + line, 0, static_cast<int>(Level));
  }
}

/// Loads the parameters of vector number `first`, and of those at each further `distance`.
/// `Reader::read<T>` gives the floats of a vector of that type.
template <typename Reader, typename Vector, Index Count>
FALCONET_INLINE inline void load_parameters(const BlockParameters& parameters, Index first,
                                            Index distance, Vector (&vectors)[Count]) {
  const std::byte* source = parameters.data + first * parameters.stride;
  const auto load_all = [&]<typename T>(T /*tag*/) FALCONET_INLINE {
    FALCONET_UNROLL
    for (Index i = 0; i < Count; ++i, step(source, distance * parameters.stride)) {
      __builtin_prefetch(source + 2 * cache_line_bytes);
      vectors[i] = Reader::template read<T>(source);
    }
  };
  if (parameters.dtype == DType::f32) return load_all(float{});
  if (parameters.dtype == DType::f16) return load_all(Float16{});
  if (parameters.dtype == DType::bf16) return load_all(BFloat16{});
  load_all(std::uint8_t{});
}

/// Cuts a GEMV's vectors of columns into streams. Only the last can be longer than `distance`, and
/// the others then repeat some work, whose results are dropped.
template <typename L>
struct GemvStreams {
  FALCONET_INLINE explicit GemvStreams(Index column_count)
      : columns(column_count),
        distance(divide_up(columns, L::count) / gemv_streams),
        length(divide_up(columns, L::count) - (gemv_streams - 1) * distance) {}

  /// Follows a read of this many bytes. Only the L2 cache tracks enough misses to cover the latency
  /// of memory: a longer reach into the L1 cache crowds out the other streams.
  template <Index Bytes>
  FALCONET_INLINE static void prefetch(const void* weights) {
    constexpr Index l1_reach = 4 * cache_line_bytes;
    constexpr Index l2_reach = 32 * cache_line_bytes;
    const auto* first = static_cast<const std::byte*>(weights);
    prefetch_lines<Bytes>(first + l1_reach);
    prefetch_lines<Bytes, CacheLevel::l2>(first + l2_reach);
  }

  /// Applies the epilogue to the sums at this position of each stream.
  FALCONET_INLINE void store(const Epilogue& epilogue, Index position,
                             const typename L::Vector (&sums)[gemv_streams]) const {
    for (Index stream = position < distance ? 0 : gemv_streams - 1; stream < gemv_streams;
         ++stream) {
      const Index column = (stream * distance + position) * L::count;
      const auto finish = [&](auto access) FALCONET_INLINE {
        typename L::Vector result[] = {L::add(sums[stream], access.load(epilogue.bias + column))};
        apply_epilogue<L, 1>(epilogue, 0, column, access, result);
      };
      column + L::count <= columns ? finish(AllLanes<L>{})
                                   : finish(FirstLanes<L>{columns - column});
    }
  }

  Index columns;
  Index distance;
  Index length;
};

}  // namespace falconet::cpu
