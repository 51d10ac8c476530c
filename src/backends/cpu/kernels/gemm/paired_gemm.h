// A float32 microkernel for outputs with few columns, which would leave sixteen lanes partly empty.
//
// A vector holds eight columns at two consecutive depths, so panels come in multiples of eight
// columns and each load of inputs serves twice the work. The epilogue adds the two sums of a
// column.
#pragma once

#include "backends/cpu/kernels/gemm/epilogue.h"
#include "backends/cpu/kernels/gemm/gemm.h"

namespace falconet::cpu {

template <typename L>
struct PairedMicrokernel : L {
  using Input = float;
  using Weight = float;

  static constexpr Index count = L::count / 2;
  static constexpr InnerLoop inner_loop = InnerLoop::broadcast;
  static constexpr GemmTiles tiles = {{{8, 0.7}, {8, 0.92}, {8, 0.99}, {0, 0}}};
  static constexpr Index lane_depth = 2;
  static constexpr Index step_depth = 2;
  static constexpr double cycles = 0.25;

  static typename L::Vector load_inputs(const float* source) { return L::splat_pair(source); }
  static typename L::Vector load_last_input(const float* source) { return L::splat_even(*source); }
  static typename L::Vector load_weights(const float* source) { return L::load(source); }
};

template <typename L>
class PairedEpilogue {
 public:
  using Parameters = Epilogue;
  using Vector = typename L::Vector;

  template <int Rows, int Vectors>
  FALCONET_INLINE static void start(const Epilogue& epilogue, const TilePosition& place,
                                    Vector (&pairs)[Rows][Vectors]) {
    if (epilogue.prefetches_output)
      Unpaired::template prefetch_output<Rows, (Vectors + 1) / 2>(epilogue, place);
    FALCONET_UNROLL
    for (int i = 0; i < Rows * Vectors; ++i) pairs[i / Vectors][i % Vectors] = L::splat(0);
  }

  template <int Rows, int Vectors>
  FALCONET_INLINE static void end(const Epilogue& epilogue, TilePosition place,
                                  Vector (&pairs)[Rows][Vectors]) {
    constexpr int width = (Vectors + 1) / 2;
    if constexpr (Vectors % 2 == 0) place.last_lanes += L::count / 2;
    Vector sums[Rows][width];
    Unpaired::start_with_bias(epilogue, place, sums);
    FALCONET_UNROLL
    for (int i = 0; i < Rows * width; ++i) {
      const Vector* row = pairs[i / width];
      const int first = i % width * 2;
      Vector& sum = sums[i / width][i % width];
      sum = L::add(sum, L::add_pairs(row[first], row[first + 1 < Vectors ? first + 1 : first]));
    }
    Unpaired::end(epilogue, place, sums);
  }

 private:
  using Unpaired = FloatEpilogue<L>;
};

}  // namespace falconet::cpu
