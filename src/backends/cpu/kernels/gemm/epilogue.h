// The fused epilogue of floats: bias, scale, residual and clamp, applied in registers.
#pragma once

#include "backends/cpu/kernels/gemm/microkernel.h"

namespace falconet::cpu {

/// The same epilogue for the part of the image that starts at pixel `x` of each line.
template <typename T>
FALCONET_INLINE inline BasicEpilogue<T> epilogue_from(BasicEpilogue<T> epilogue, Index x) {
  epilogue.output.data += x * epilogue.output.pixel_stride;
  epilogue.residual.data += x * epilogue.residual.pixel_stride;
  return epilogue;
}

/// Adds the residual to the first `count` pixels of line `y`, clamps them and stores them. The sums
/// hold the bias already.
template <typename L, int Pixels, typename Access>
FALCONET_INLINE inline void apply_epilogue(const BasicEpilogue<typename L::Element>& epilogue,
                                           Index y, Index channel, Access access,
                                           typename L::Vector (&sums)[Pixels],
                                           Index count = Pixels) {
  if (epilogue.residual.data != nullptr) {
    const auto* residual = epilogue.residual.data + y * epilogue.residual.line_stride + channel;
    FALCONET_UNROLL
    for (int pixel = 0; pixel < Pixels; ++pixel, step(residual, epilogue.residual.pixel_stride)) {
      if (pixel < count) sums[pixel] = L::add(sums[pixel], access.load(residual));
    }
  }
  if (epilogue.clamps) {
    FALCONET_UNROLL
    for (int pixel = 0; pixel < Pixels; ++pixel)
      sums[pixel] = L::at_least(sums[pixel], L::splat(epilogue.lowest));
    if (epilogue.has_highest()) {
      FALCONET_UNROLL
      for (int pixel = 0; pixel < Pixels; ++pixel)
        sums[pixel] = L::at_most(sums[pixel], L::splat(epilogue.highest));
    }
  }
  auto* output = epilogue.output.data + y * epilogue.output.line_stride + channel;
  FALCONET_UNROLL
  for (int pixel = 0; pixel < Pixels; ++pixel, step(output, epilogue.output.pixel_stride)) {
    if (pixel < count) access.store(sums[pixel], output);
  }
}

/// The epilogue of the GEMM kernels that give floats. `start` initializes a register tile with the
/// bias, and `end` applies the rest and stores it.
template <typename L>
class FloatEpilogue {
 public:
  using Element = typename L::Element;
  using Parameters = BasicEpilogue<Element>;
  using Vector = typename L::Vector;

  template <int Rows, int Vectors>
  FALCONET_INLINE static void start(const Parameters& epilogue, const TilePosition& place,
                                    Vector (&sums)[Rows][Vectors]) {
    if (epilogue.prefetches_output) prefetch_output<Rows, Vectors>(epilogue, place);
    start_with_bias(epilogue, place, sums);
  }

  template <int Rows, int Vectors>
  FALCONET_INLINE static void start_with_bias(const Parameters& epilogue, const TilePosition& place,
                                              Vector (&sums)[Rows][Vectors]) {
    FALCONET_UNROLL
    for (int v = 0; v < Vectors; ++v) {
      const Vector bias = epilogue.bias != nullptr
                              ? load<Vectors>(epilogue.bias + place.column, v, place)
                              : L::splat(0);
      FALCONET_UNROLL
      for (int row = 0; row < Rows; ++row) sums[row][v] = bias;
    }
  }

  template <int Rows, int Vectors>
  FALCONET_INLINE static void end(const Parameters& epilogue, const TilePosition& place,
                                  Vector (&sums)[Rows][Vectors]) {
    const auto apply_to_all = [&](auto operation, float number) FALCONET_INLINE {
      FALCONET_UNROLL
      for (int i = 0; i < Rows * Vectors; ++i) {
        Vector& sum = sums[i / Vectors][i % Vectors];
        sum = operation(sum, L::splat(number));
      }
    };
    if (epilogue.scale != 1) [[unlikely]]
      apply_to_all(L::multiply, epilogue.scale);
    if (epilogue.residual.data != nullptr) {
      const Index stride = epilogue.residual.pixel_stride;
      const auto* residual = epilogue.residual.data + place.pixel * stride + place.column;
      FALCONET_UNROLL
      for (int row = 0; row < Rows; ++row, step(residual, stride)) {
        FALCONET_UNROLL
        for (int v = 0; v < Vectors; ++v) {
          sums[row][v] = L::add(sums[row][v], load<Vectors>(residual, v, place));
        }
      }
    }
    if (epilogue.clamps) {
      apply_to_all(L::at_least, epilogue.lowest);
      if (epilogue.has_highest()) apply_to_all(L::at_most, epilogue.highest);
    }
    const Index stride = epilogue.output.pixel_stride;
    auto* target = epilogue.output.data + place.pixel * stride + place.column;
    const auto store_all = [&](auto last) FALCONET_INLINE {
      FALCONET_UNROLL
      for (int row = 0; row < Rows; ++row, step(target, stride)) {
        FALCONET_UNROLL
        for (int v = 0; v < Vectors - 1; ++v) {
          L::store(sums[row][v], target + v * L::count);
        }
        last.store(sums[row][Vectors - 1], target + (Vectors - 1) * L::count);
      }
    };
    if (place.last_lanes == L::count) {
      store_all(AllLanes<L>{});
    } else {
      store_all(FirstLanes<L>{place.last_lanes});
    }
  }

  /// Another core may own these cache lines. Prefetching them for writing hides that wait behind
  /// the arithmetic.
  template <int Rows, int Vectors>
  FALCONET_INLINE static void prefetch_output(const Parameters& epilogue,
                                              const TilePosition& place) {
    constexpr Index line_elements = 64 / sizeof(Element);
    const Index stride = epilogue.output.pixel_stride;
    const auto* target = epilogue.output.data + place.pixel * stride + place.column;
    FALCONET_UNROLL
    for (int row = 0; row < Rows; ++row, step(target, stride)) {
      FALCONET_UNROLL
      for (Index last = Vectors * L::count - 1; last >= 0; last -= line_elements) {
        __builtin_prefetch(target + last, 1);
      }
    }
  }

 private:
  template <int Vectors>
  FALCONET_INLINE static Vector load(const Element* row, int v, const TilePosition& place) {
    const bool whole = v < Vectors - 1 || place.last_lanes == L::count;
    return whole ? L::load(row + v * L::count)
                 : L::load_first(row + v * L::count, place.last_lanes);
  }
};

}  // namespace falconet::cpu
