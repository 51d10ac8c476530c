// Small loops that all kernels share, over any vector type `L`.
#pragma once

#include <cstdint>
#include <type_traits>
#include <utility>

#include "backends/cpu/kernels/kernels.h"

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
  typename L::Vector load(const float* source) const { return L::load(source); }
  void store(typename L::Vector value, float* target) const { L::store(value, target); }
};

/// The same for the tail of a run. The lanes past it read as zeros.
template <typename L>
struct FirstLanes {
  typename L::Vector load(const float* source) const { return L::load_first(source, count); }
  void store(typename L::Vector value, float* target) const {
    L::store_first(value, target, count);
  }

  Index count;
};

/// Calls `body(position, access)` for each vector of a run, with one of the two types above.
template <typename L, typename Body>
FALCONET_INLINE inline void for_each_vector(Index length, Body body) {
  Index position = 0;
  for (; position + L::count <= length; position += L::count) body(position, AllLanes<L>{});
  if (position < length) body(position, FirstLanes<L>{length - position});
}

/// Where the vector that starts at `next` goes, if the last one of a run is to overlap the one
/// before rather than be partial. Its work can be done twice.
template <typename L>
FALCONET_INLINE inline Index overlapping_vector(Index next, Index length) {
  return next == 0 || next + L::count <= length ? next : length - L::count;
}

/// The finish of the image whose lines start at pixel `x`.
FALCONET_INLINE inline Finish finish_from(Finish finish, Index x) {
  finish.output.data += x * finish.output.pixel_stride;
  finish.residual.data += x * finish.residual.pixel_stride;
  return finish;
}

/// Adds the residual to the first `count` pixels of line `y`, clamps them and stores them.
template <typename L, int Pixels, typename Access>
FALCONET_INLINE inline void finish_pixels(const Finish& finish, Index y, Index channel,
                                          Access access, typename L::Vector (&sums)[Pixels],
                                          Index count = Pixels) {
  if (finish.residual.data != nullptr) {
    const float* residual = finish.residual.data + y * finish.residual.line_stride + channel;
    FALCONET_UNROLL
    for (int pixel = 0; pixel < Pixels; ++pixel, step(residual, finish.residual.pixel_stride)) {
      if (pixel < count) sums[pixel] = L::add(sums[pixel], access.load(residual));
    }
  }
  if (finish.clamps) {
    FALCONET_UNROLL
    for (int pixel = 0; pixel < Pixels; ++pixel)
      sums[pixel] = L::at_least(sums[pixel], L::splat(finish.lowest));
    if (finish.has_highest()) {
      FALCONET_UNROLL
      for (int pixel = 0; pixel < Pixels; ++pixel)
        sums[pixel] = L::at_most(sums[pixel], L::splat(finish.highest));
    }
  }
  float* output = finish.output.data + y * finish.output.line_stride + channel;
  FALCONET_UNROLL
  for (int pixel = 0; pixel < Pixels; ++pixel, step(output, finish.output.pixel_stride)) {
    if (pixel < count) access.store(sums[pixel], output);
  }
}

/// The taps of an output that read inside [bounds.begin, bounds.end). It may be empty.
FALCONET_INLINE inline Range taps_within(const Slide& slide, Index output, Range bounds) {
  const Index first = output * slide.stride - slide.pad;
  const Index last = first + (slide.taps - 1) * slide.dilation;
  Range taps = {0, slide.taps};
  const auto steps = [&](Index distance) FALCONET_INLINE {
    return slide.dilation == 1 ? distance : (distance + slide.dilation - 1) / slide.dilation;
  };
  if (first < bounds.begin) taps.begin = steps(bounds.begin - first);
  if (last >= bounds.end) taps.end -= steps(last - bounds.end + 1);
  return taps.begin < taps.end ? taps : Range{};
}

FALCONET_INLINE inline Range taps_inside(const Slide& slide, Index output) {
  return taps_within(slide, output, {0, slide.input_size});
}

/// Where an output's tap 0 would read, as an index along the axis.
FALCONET_INLINE inline Index window_start(const Slide& slide, Index output) {
  return output * slide.stride - slide.pad;
}

/// A bit for each of `count` inputs, `spacing` apart from `first` on, that is not padding.
FALCONET_INLINE inline std::uint32_t mask_inside(const Slide& slide, Index first, Index count,
                                                 Index spacing = 1) {
  const Range inside = taps_inside({slide.input_size, count, 1, spacing}, first);
  return (1U << inside.end) - (1U << inside.begin);
}

}  // namespace falconet::cpu
