// The matrix product behind dense convolutions, Winograd and MatMul, in every number format.
//
// A multiplier `M` holds an instruction set's arithmetic; see gemm_steps.h. An `Ending` starts a
// tile's sums, and finishes and stores them.
#pragma once

#include <cstdint>

#include "backends/cpu/kernels/gemm_steps.h"

namespace falconet::cpu {

/// Where a tile's results go, counted from the job's first.
struct TilePlace {
  Index pixel;
  Index column;
  Index last_lanes;  ///< How much of the last vector is real.
};

template <typename M>
constexpr GemmFormat format_of(void (*stage)(const StageJob&) = nullptr) {
  return {.lanes = M::count,
          .tiles = M::tiles,
          .input = dtype_of<typename M::Input>(),
          .weights = dtype_of<typename M::Weight>(),
          .lane_depth = M::lane_depth,
          .step_depth = M::step_depth,
          .cycles = M::cycles,
          .stage = stage};
}

template <typename M, typename Ending>
class Gemm {
 public:
  using Finish = typename Ending::Finish;

  static void run(const GemmJob& job, const Finish& finish) {
    const Index depth = job.segments * job.segment_depth;
    const Index width = job.panel_vectors * M::count;
    auto upcoming = reinterpret_cast<std::uintptr_t>(job.upcoming);
    for (Index column = job.pixels == 1 ? run_lone_pixel(job, finish) : 0; column < job.columns;
         column += width) {
      const Index columns = job.columns - column < width ? job.columns - column : width;
      const Index vectors = (columns + M::count - 1) / M::count;
      unroll<max_panel_vectors>([&](auto index) FALCONET_INLINE {
        if constexpr (M::tiles[index].pixels > 0) {
          if (vectors == index + 1) {
            run_panel<index + 1>(
                job, finish,
                {.weights = static_cast<const Weight*>(job.weights) + column * depth,
                 .place = {0, column, columns - index * M::count},
                 .input = static_cast<const Input*>(job.input.data),
                 .ahead = upcoming});
          }
        }
      });
      upcoming += static_cast<std::uintptr_t>(job.upcoming_bytes_per_panel);
    }
  }

 private:
  using Vector = typename M::Vector;
  using Input = typename M::Input;
  using Weight = typename M::Weight;

  static constexpr bool can_spread = requires(const Input* inputs) { M::load_inputs(inputs); };
  static constexpr bool can_end_short = requires { M::load_last_input; };

  // The progress of one panel through the job's pixels.
  struct Pass {
    const Weight* weights;
    TilePlace place;
    const Input* input;
    Index pixel_in_line = 0;
    // A little is fetched at each step of depth, so that memory works while the multipliers do.
    std::uintptr_t ahead = 0;
    std::uintptr_t ahead_step = 0;
  };

  // One pixel uses each weight once, so memory sets its pace, and a core draws nearly twice as much
  // from several streams as from one. Gives the first column that is left to do.
  static Index run_lone_pixel(const GemmJob& job, const Finish& finish) {
    constexpr int most_streams = 6;
    Index column = 0;
    unroll<max_panel_vectors>([&](auto index) FALCONET_INLINE {
      if constexpr (can_spread && !can_end_short && M::tiles[index].pixels > 0) {
        constexpr int fitting = (M::registers - 2) / (index + 1);
        constexpr int panels = fitting < most_streams ? fitting : most_streams;
        constexpr Index width = panels * (index + 1) * M::count;
        for (; job.panel_vectors == index + 1 && column + width <= job.columns; column += width) {
          run_side_by_side<panels, index + 1>(job, finish, column);
        }
      }
    });
    return column;
  }

  template <int Panels, int Vectors>
  __attribute__((noinline)) static void run_side_by_side(const GemmJob& job, const Finish& finish,
                                                         Index column) {
    constexpr Index width = Vectors * M::count;
    const Index depth = job.segments * job.segment_depth;
    const TilePlace place{0, column, M::count};
    Vector sums[1][Panels * Vectors];
    Ending::start(finish, place, sums);
    const Weight* weights = static_cast<const Weight*>(job.weights) + column * depth;
    for (Index segment = 0; segment < job.segments; ++segment) {
      const Input* inputs =
          static_cast<const Input*>(job.input.data) + job.segment_offsets[segment];
      for (Index k = 0; k < job.segment_depth; k += M::step_depth) {
        const auto input = M::load_inputs(inputs + k);
        FALCONET_UNROLL
        for (int v = 0; v < Panels * Vectors; ++v) {
          const Weight* panel = weights + v / Vectors * width * depth;
          sums[0][v] = M::multiply_add(
              input, M::load_weights(panel + v % Vectors * M::count * M::step_depth), sums[0][v]);
        }
        weights += width * M::step_depth;
      }
    }
    Ending::end(finish, place, sums);
  }

  template <int Vectors>
  static void run_panel(const GemmJob& job, const Finish& finish, Pass pass) {
    constexpr int most = M::tiles[Vectors - 1].pixels;
    constexpr std::uint32_t step_bytes = Vectors * M::count * M::step_depth * sizeof(Weight);
    constexpr std::uint32_t cache_line = 64;
    const auto pixels = static_cast<std::uint32_t>(job.pixels);
    const std::uint32_t count = (pixels + most - 1) / most;
    const Index depth = job.segments * job.segment_depth;
    std::uint32_t bytes_per_step = step_bytes;
    if (job.upcoming == nullptr) {
      pass.ahead = reinterpret_cast<std::uintptr_t>(pass.weights + depth * Vectors * M::count);
    } else {
      bytes_per_step =
          static_cast<std::uint32_t>(job.upcoming_bytes_per_panel * M::step_depth / depth);
    }
    const std::uint32_t share = (bytes_per_step + count - 1) / count;
    pass.ahead_step = share < cache_line ? share : cache_line;
    if constexpr (M::method == Multiplying::by_spreading) {
      // Tiles of nearly equal height, since a short last one would be bound by latency.
      const std::uint32_t height = count * most == pixels ? most : pixels / count;
      const std::uint32_t taller = pixels - height * count;
      unroll<most>([&](auto index) FALCONET_INLINE {
        constexpr std::uint32_t rows = most - index;
        if (rows == height + 1 && taller > 0) run_tiles<rows, Vectors>(job, finish, pass, taller);
        if (rows == height) run_tiles<rows, Vectors>(job, finish, pass, count - taller);
      });
    } else {
      // These steps are long enough for short tiles, and fewer heights halve the code.
      static_assert(most <= 8);
      run_tiles<most, Vectors>(job, finish, pass, pixels / most);
      unroll<3>([&](auto bit) FALCONET_INLINE {
        if ((pixels % most >> bit & 1U) != 0) run_tiles<1 << bit, Vectors>(job, finish, pass, 1);
      });
    }
  }

  template <int Rows, int Vectors>
  __attribute__((noinline)) static void run_tiles(const GemmJob& job, const Finish& finish,
                                                  Pass& pass, Index count) {
    for (; count > 0; --count) {
      const Input* rows[Rows];
      locate_rows(job, pass, rows);
      Vector sums[Rows][Vectors];
      Ending::start(finish, pass.place, sums);
      if constexpr (M::method == Multiplying::by_own_loop) {
        WeightStream<Weight> weights{pass.weights, pass.ahead, pass.ahead_step};
        M::template Loop<Rows, Vectors>::add_segments(job, weights, rows, sums);
        pass.ahead = weights.ahead;
      } else {
        accumulate(job, pass, rows, sums);
      }
      Ending::end(finish, pass.place, sums);
      pass.place.pixel += Rows;
    }
  }

  template <int Rows>
  FALCONET_INLINE static void locate_rows(const GemmJob& job, Pass& pass,
                                          const Input* (&rows)[Rows]) {
    const Index stride = job.input.pixel_stride;
    const Input* line = pass.input;
    Index position = pass.pixel_in_line;
    if (position + Rows <= job.line_length) {
      FALCONET_UNROLL
      for (int row = 0; row < Rows; ++row) rows[row] = line + (position + row) * stride;
      position += Rows;
    } else {
      FALCONET_UNROLL
      for (int row = 0; row < Rows; ++row) {
        if (position == job.line_length) {
          line += job.input.line_stride;
          position = 0;
        }
        rows[row] = line + position++ * stride;
      }
    }
    pass.input = line;
    pass.pixel_in_line = position;
  }

  template <int Rows, int Vectors>
  FALCONET_INLINE static void accumulate(const GemmJob& job, Pass& pass,
                                         const Input* const (&rows)[Rows],
                                         Vector (&sums)[Rows][Vectors]) {
    const Weight* weights = pass.weights;
    std::uintptr_t ahead = pass.ahead;
    const std::uintptr_t ahead_step = pass.ahead_step;
    const Index* segment = job.segment_offsets;
    const Index* const segments_end = segment + job.segments;
    const bool has_short_step = can_end_short && job.ends_within_step;
    const Index whole_depth = job.segment_depth - (has_short_step ? M::step_depth : 0);
    TileSums<M, Rows, Vectors> tile(sums);
    do {
      Index k = *segment;
      const Index end = k + whole_depth;
      do {
        __builtin_prefetch(reinterpret_cast<const void*>(ahead), 0, 2);  // NOLINT(*-int-to-ptr)
        tile.add_step(rows, k, weights);
        weights += Vectors * M::count * M::step_depth;
        ahead += ahead_step;
      } while ((k += M::step_depth) != end);
      if constexpr (can_end_short) {
        if (!has_short_step) continue;
        tile.template add_step<M::load_last_input>(rows, k, weights);
        weights += Vectors * M::count * M::step_depth;
      }
    } while (++segment != segments_end);
    tile.hand_back(sums);
    pass.ahead = ahead;
  }
};

}  // namespace falconet::cpu
