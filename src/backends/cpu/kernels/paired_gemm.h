// A float32 product for few columns, where sixteen lanes would stay partly empty.
//
// A vector holds eight columns at two depths, so widths come in eights and each load of inputs
// serves twice the vectors. The two sums of a column are added at the end.
#pragma once

#include "backends/cpu/kernels/float_gemm.h"

namespace falconet::cpu {

template <typename L>
struct PairedMultiplier : L {
  using Input = float;
  using Weight = float;

  static constexpr Index count = L::count / 2;
  static constexpr Multiplying method = Multiplying::by_spreading;
  static constexpr GemmTiles tiles = {{{8, 0.7}, {8, 0.92}, {8, 0.99}, {0, 0}}};
  static constexpr Index lane_depth = 2;
  static constexpr Index step_depth = 2;
  static constexpr double cycles = 0.25;

  static typename L::Vector load_inputs(const float* source) { return L::splat_pair(source); }
  static typename L::Vector load_last_input(const float* source) { return L::splat_even(*source); }
  static typename L::Vector load_weights(const float* source) { return L::load(source); }
};

template <typename L>
class PairedEnding {
 public:
  using Finish = cpu::Finish;
  using Vector = typename L::Vector;

  template <int Rows, int Vectors>
  FALCONET_INLINE static void start(const Finish& finish, const TilePlace& place,
                                    Vector (&pairs)[Rows][Vectors]) {
    if (finish.output_is_cold) Whole::template claim_output<Rows, (Vectors + 1) / 2>(finish, place);
    FALCONET_UNROLL
    for (int i = 0; i < Rows * Vectors; ++i) pairs[i / Vectors][i % Vectors] = L::splat(0);
  }

  template <int Rows, int Vectors>
  FALCONET_INLINE static void end(const Finish& finish, TilePlace place,
                                  Vector (&pairs)[Rows][Vectors]) {
    constexpr int width = (Vectors + 1) / 2;
    if constexpr (Vectors % 2 == 0) place.last_lanes += L::count / 2;
    Vector sums[Rows][width];
    Whole::start_with_bias(finish, place, sums);
    FALCONET_UNROLL
    for (int i = 0; i < Rows * width; ++i) {
      const Vector* row = pairs[i / width];
      const int first = i % width * 2;
      Vector& sum = sums[i / width][i % width];
      sum = L::add(sum, L::add_pairs(row[first], row[first + 1 < Vectors ? first + 1 : first]));
    }
    Whole::end(finish, place, sums);
  }

 private:
  using Whole = FloatEnding<L>;
};

}  // namespace falconet::cpu
