// The GEMM kernel's multiplier for float32, and its ending for all products that give floats.
#pragma once

#include "backends/cpu/kernels/gemm.h"

namespace falconet::cpu {

template <typename L>
struct FloatMultiplier : L {
  using Input = float;
  using Weight = float;

  static constexpr Multiplying method = Multiplying::by_spreading;
  static constexpr GemmTiles tiles = spreading_tiles(L::registers);
  static constexpr Index lane_depth = 1;
  static constexpr Index step_depth = 1;
  static constexpr double cycles = 0.5;

  static typename L::Vector load_inputs(const float* source) { return L::splat(*source); }
  static typename L::Vector load_weights(const float* source) { return L::load(source); }
};

template <typename L>
class FloatEnding {
 public:
  using Finish = cpu::Finish;
  using Vector = typename L::Vector;

  template <int Rows, int Vectors>
  FALCONET_INLINE static void start(const Finish& finish, const TilePlace& place,
                                    Vector (&sums)[Rows][Vectors]) {
    if (finish.output_is_cold) claim_output<Rows, Vectors>(finish, place);
    start_with_bias(finish, place, sums);
  }

  template <int Rows, int Vectors>
  FALCONET_INLINE static void start_with_bias(const Finish& finish, const TilePlace& place,
                                              Vector (&sums)[Rows][Vectors]) {
    FALCONET_UNROLL
    for (int v = 0; v < Vectors; ++v) {
      const Vector bias = finish.bias != nullptr
                              ? load<Vectors>(finish.bias + place.column, v, place)
                              : L::splat(0);
      FALCONET_UNROLL
      for (int row = 0; row < Rows; ++row) sums[row][v] = bias;
    }
  }

  template <int Rows, int Vectors>
  FALCONET_INLINE static void end(const Finish& finish, const TilePlace& place,
                                  Vector (&sums)[Rows][Vectors]) {
    const auto apply_to_all = [&](auto operation, float number) FALCONET_INLINE {
      FALCONET_UNROLL
      for (int i = 0; i < Rows * Vectors; ++i) {
        Vector& sum = sums[i / Vectors][i % Vectors];
        sum = operation(sum, L::splat(number));
      }
    };
    if (finish.scale != 1) [[unlikely]]
      apply_to_all(L::multiply, finish.scale);
    if (finish.residual.data != nullptr) {
      const Index stride = finish.residual.pixel_stride;
      const float* residual = finish.residual.data + place.pixel * stride + place.column;
      FALCONET_UNROLL
      for (int row = 0; row < Rows; ++row, step(residual, stride)) {
        FALCONET_UNROLL
        for (int v = 0; v < Vectors; ++v) {
          sums[row][v] = L::add(sums[row][v], load<Vectors>(residual, v, place));
        }
      }
    }
    if (finish.clamps) {
      apply_to_all(L::at_least, finish.lowest);
      if (finish.has_highest()) apply_to_all(L::at_most, finish.highest);
    }
    const Index stride = finish.output.pixel_stride;
    float* target = finish.output.data + place.pixel * stride + place.column;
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

  /// Another core may hold these lines. Asking now hides the wait behind the multiplying.
  template <int Rows, int Vectors>
  FALCONET_INLINE static void claim_output(const Finish& finish, const TilePlace& place) {
    constexpr Index line_floats = 16;
    const Index stride = finish.output.pixel_stride;
    const float* target = finish.output.data + place.pixel * stride + place.column;
    FALCONET_UNROLL
    for (int row = 0; row < Rows; ++row, step(target, stride)) {
      FALCONET_UNROLL
      for (Index last = Vectors * L::count - 1; last >= 0; last -= line_floats) {
        __builtin_prefetch(target + last, 1);
      }
    }
  }

 private:
  template <int Vectors>
  FALCONET_INLINE static Vector load(const float* row, int v, const TilePlace& place) {
    const bool whole = v < Vectors - 1 || place.last_lanes == L::count;
    return whole ? L::load(row + v * L::count)
                 : L::load_first(row + v * L::count, place.last_lanes);
  }
};

}  // namespace falconet::cpu
