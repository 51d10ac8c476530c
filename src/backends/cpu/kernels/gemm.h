// The matrix product behind dense convolutions, Winograd and MatMul.
#pragma once

#include <cstdint>

#include "backends/cpu/kernels/lane_loops.h"

namespace falconet::cpu {

template <typename L>
class Gemm {
 public:
  // A tile's sums, one row of weights and one broadcast input must fit the registers. More than
  // eight pixels would run x86 out of pointers.
  static constexpr std::array<GemmTile, max_panel_vectors> tiles =
      L::registers >= 32
          ? std::array<GemmTile, max_panel_vectors>{{{8, 0.7}, {8, 0.92}, {8, 0.99}, {6, 1}}}
          : std::array<GemmTile, max_panel_vectors>{{{8, 0.75}, {6, 1}, {4, 0.96}, {0, 0}}};

  static void run(const GemmJob& job) {
    const Index depth = job.segments * job.segment_depth;
    const Index width = job.panel_vectors * L::count;
    auto upcoming = reinterpret_cast<std::uintptr_t>(job.upcoming);
    for (Index column = job.pixels == 1 ? run_lone_pixel(job) : 0; column < job.columns;
         column += width) {
      const Index columns = job.columns - column < width ? job.columns - column : width;
      const Index vectors = (columns + L::count - 1) / L::count;
      unroll<max_panel_vectors>([&](auto index) FALCONET_INLINE {
        if constexpr (tiles[index].pixels > 0) {
          if (vectors == index + 1) {
            run_panel<index + 1>(job, {.weights = job.weights + column * depth,
                                       .column = column,
                                       .last_lanes = columns - index * L::count,
                                       .input = job.input.data,
                                       .ahead = upcoming});
          }
        }
      });
      upcoming += static_cast<std::uintptr_t>(job.upcoming_floats_per_panel) * sizeof(float);
    }
  }

 private:
  using Vector = typename L::Vector;

  // The progress of one panel through the job's pixels.
  struct Pass {
    const float* weights;
    Index column;
    Index last_lanes;  // How much of the panel's last vector is real.
    const float* input;
    Index pixel = 0;
    Index pixel_in_line = 0;
    // A little is fetched at each step of depth, so that memory works while the multipliers do.
    std::uintptr_t ahead = 0;
    std::uintptr_t ahead_step = 0;
  };

  // One pixel uses each weight once, so memory sets its pace, and a core draws nearly twice as much
  // from several streams as from one. Gives the first column that is left to do.
  static Index run_lone_pixel(const GemmJob& job) {
    constexpr int most_streams = 6;
    Index column = 0;
    unroll<max_panel_vectors>([&](auto index) FALCONET_INLINE {
      if constexpr (tiles[index].pixels > 0) {
        constexpr int fitting = (L::registers - 2) / (index + 1);
        constexpr int panels = fitting < most_streams ? fitting : most_streams;
        constexpr Index width = panels * (index + 1) * L::count;
        for (; job.panel_vectors == index + 1 && column + width <= job.columns; column += width) {
          run_side_by_side<panels, index + 1>(job, column);
        }
      }
    });
    return column;
  }

  template <int Panels, int Vectors>
  __attribute__((noinline)) static void run_side_by_side(const GemmJob& job, Index column) {
    constexpr Index width = Vectors * L::count;
    const Index depth = job.segments * job.segment_depth;
    const float* const bias = job.finish.bias;
    Vector sums[1][Panels * Vectors];
    FALCONET_UNROLL
    for (int v = 0; v < Panels * Vectors; ++v) {
      sums[0][v] = bias != nullptr ? L::load(bias + column + v * L::count) : L::splat(0);
    }
    const float* weights = job.weights + column * depth;
    for (Index segment = 0; segment < job.segments; ++segment) {
      const float* const inputs = job.input.data + job.segment_offsets[segment];
      for (Index k = 0; k < job.segment_depth; ++k, weights += width) {
        const Vector input = L::splat(inputs[k]);
        FALCONET_UNROLL
        for (int v = 0; v < Panels * Vectors; ++v) {
          const float* const panel = weights + v / Vectors * width * depth;
          sums[0][v] = L::multiply_add(input, L::load(panel + v % Vectors * L::count), sums[0][v]);
        }
      }
    }
    finish(job.finish,
           {.weights = nullptr, .column = column, .last_lanes = L::count, .input = nullptr}, sums);
  }

  template <int Vectors>
  static void run_panel(const GemmJob& job, Pass pass) {
    constexpr int most = tiles[Vectors - 1].pixels;
    constexpr std::uint32_t row_bytes = Vectors * L::count * sizeof(float);
    constexpr std::uint32_t cache_line = 64;
    // Tiles of nearly equal height, since a short last one would be bound by latency.
    const auto pixels = static_cast<std::uint32_t>(job.pixels);
    const std::uint32_t count = (pixels + most - 1) / most;
    const std::uint32_t missing = count * most - pixels;
    const std::uint32_t height = missing == 0 ? most : pixels / count;
    const std::uint32_t taller = pixels - height * count;

    const Index depth = job.segments * job.segment_depth;
    std::uint32_t bytes_per_step = row_bytes;
    if (job.upcoming == nullptr) {
      pass.ahead = reinterpret_cast<std::uintptr_t>(pass.weights + depth * Vectors * L::count);
    } else {
      bytes_per_step =
          static_cast<std::uint32_t>(job.upcoming_floats_per_panel * Index{sizeof(float)} / depth);
    }
    const std::uint32_t share = (bytes_per_step + count - 1) / count;
    pass.ahead_step = share < cache_line ? share : cache_line;
    unroll<most>([&](auto index) FALCONET_INLINE {
      constexpr std::uint32_t rows = most - index;
      if (rows == height + 1 && taller > 0) run_tiles<rows, Vectors>(job, pass, taller);
      if (rows == height) run_tiles<rows, Vectors>(job, pass, count - taller);
    });
  }

  template <int Rows, int Vectors>
  __attribute__((noinline)) static void run_tiles(const GemmJob& job, Pass& pass, Index count) {
    for (; count > 0; --count) {
      const float* rows[Rows];
      locate_rows(job, pass, rows);
      Vector sums[Rows][Vectors];
      FALCONET_UNROLL
      for (int v = 0; v < Vectors; ++v) {
        const float* bias = job.finish.bias;
        const Vector start =
            bias != nullptr ? load<Vectors>(bias + pass.column, v, pass) : L::splat(0);
        FALCONET_UNROLL
        for (int row = 0; row < Rows; ++row) sums[row][v] = start;
      }
      accumulate(job, pass, rows, sums);
      finish(job.finish, pass, sums);
      pass.pixel += Rows;
    }
  }

  template <int Rows>
  FALCONET_INLINE static void locate_rows(const GemmJob& job, Pass& pass,
                                          const float* (&rows)[Rows]) {
    const Index stride = job.input.pixel_stride;
    const float* line = pass.input;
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
                                         const float* const (&rows)[Rows],
                                         Vector (&sums)[Rows][Vectors]) {
    const float* weights = pass.weights;
    std::uintptr_t ahead = pass.ahead;
    const std::uintptr_t ahead_step = pass.ahead_step;
    const Index* segment = job.segment_offsets;
    const Index* const segments_end = segment + job.segments;
    do {
      Index k = *segment;
      const Index end = k + job.segment_depth;
      do {
        Vector row_of_weights[Vectors];
        FALCONET_UNROLL
        for (int v = 0; v < Vectors; ++v) {
          row_of_weights[v] = L::load(weights + v * L::count);
        }
        __builtin_prefetch(reinterpret_cast<const void*>(ahead), 0, 2);  // NOLINT(*-int-to-ptr)
        FALCONET_UNROLL
        for (int row = 0; row < Rows; ++row) {
          const Vector input = L::splat(rows[row][k]);
          FALCONET_UNROLL
          for (int v = 0; v < Vectors; ++v) {
            sums[row][v] = L::multiply_add(input, row_of_weights[v], sums[row][v]);
          }
        }
        weights += Vectors * L::count;
        ahead += ahead_step;
      } while (++k != end);
    } while (++segment != segments_end);
    pass.ahead = ahead;
  }

  template <int Vectors>
  FALCONET_INLINE static Vector load(const float* row, int v, const Pass& pass) {
    const bool whole = v < Vectors - 1 || pass.last_lanes == L::count;
    return whole ? L::load(row + v * L::count) : L::load_first(row + v * L::count, pass.last_lanes);
  }

  template <int Rows, int Vectors>
  FALCONET_INLINE static void finish(const Finish& finish, const Pass& pass,
                                     Vector (&sums)[Rows][Vectors]) {
    if (finish.residual.data != nullptr) {
      const Index stride = finish.residual.pixel_stride;
      const float* residual = finish.residual.data + pass.pixel * stride + pass.column;
      FALCONET_UNROLL
      for (int row = 0; row < Rows; ++row, step(residual, stride)) {
        FALCONET_UNROLL
        for (int v = 0; v < Vectors; ++v) {
          sums[row][v] = L::add(sums[row][v], load<Vectors>(residual, v, pass));
        }
      }
    }
    if (finish.clamps) {
      FALCONET_UNROLL
      for (int row = 0; row < Rows; ++row) {
        FALCONET_UNROLL
        for (int v = 0; v < Vectors; ++v) sums[row][v] = clamped<L>(sums[row][v], finish);
      }
    }
    const Index stride = finish.output.pixel_stride;
    float* target = finish.output.data + pass.pixel * stride + pass.column;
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
    if (pass.last_lanes == L::count) {
      store_all(AllLanes<L>{});
    } else {
      store_all(FirstLanes<L>{pass.last_lanes});
    }
  }
};

}  // namespace falconet::cpu
