// The GEMM kernel behind dense convolutions, Winograd and MatMul, in every number format.
//
// It takes each panel of packed weights through all rows, one register tile at a time. The
// microkernel `M` supplies an instruction set's arithmetic; see microkernel.h. `TileEpilogue`
// initializes a tile's accumulators, and at the end applies the epilogue and stores them.
#pragma once

#include <cstdint>

#include "backends/cpu/kernels/gemm/microkernel.h"

namespace falconet::cpu {

template <typename M, void (*PackInput)(const PackInputJob&) = nullptr>
inline constexpr GemmFormat gemm_format = {.lanes = M::count,
                                           .tiles = M::tiles,
                                           .input = dtype_of<typename M::Input>(),
                                           .weights = dtype_of<typename M::Weight>(),
                                           .lane_depth = M::lane_depth,
                                           .step_depth = M::step_depth,
                                           .cycles = M::cycles,
                                           .pack_input = PackInput};

template <typename M, typename TileEpilogue>
class Gemm {
 public:
  using Parameters = typename TileEpilogue::Parameters;

  static void run(const GemmJob& job, const Parameters& epilogue) {
    const Index depth = job.segments * job.segment_depth;
    const Index width = job.panel_vectors * M::count;
    auto prefetch = reinterpret_cast<std::uintptr_t>(job.prefetch);
    for (Index column = job.pixels == 1 ? run_gemv(job, epilogue) : 0; column < job.columns;
         column += width) {
      const Index columns = job.columns - column < width ? job.columns - column : width;
      const Index vectors = (columns + M::count - 1) / M::count;
      unroll<max_panel_vectors>([&](auto index) FALCONET_INLINE {
        if constexpr (M::tiles[index].pixels > 0) {
          if (vectors == index + 1) {
            run_panel<index + 1>(
                job, epilogue,
                {.weights = static_cast<const Weight*>(job.weights) + column * depth,
                 .place = {0, column, columns - index * M::count},
                 .input = static_cast<const Input*>(job.input.data),
                 .prefetch_address = prefetch});
          }
        }
      });
      prefetch += static_cast<std::uintptr_t>(job.prefetch_bytes_per_panel);
    }
  }

 private:
  using Vector = typename M::Vector;
  using Input = typename M::Input;
  using Weight = typename M::Weight;

  static constexpr bool can_broadcast = requires(const Input* inputs) { M::load_inputs(inputs); };
  static constexpr bool can_end_short = requires { M::load_last_input; };

  // How far one panel has got through the job's pixels.
  struct Progress {
    const Weight* weights;
    TilePosition place;
    const Input* input;
    Index pixel_in_line = 0;
    // Each step of depth prefetches a little, so that memory traffic overlaps the arithmetic.
    std::uintptr_t prefetch_address = 0;
    std::uintptr_t prefetch_step = 0;
  };

  // The GEMV case. A single row uses each weight once, so it is bound by memory, and a core gets
  // nearly twice the bandwidth from several streams as from one. This reads several panels side by
  // side, and gives the first column that is left to do.
  static Index run_gemv(const GemmJob& job, const Parameters& epilogue) {
    constexpr int most_streams = 6;
    Index column = 0;
    unroll<max_panel_vectors>([&](auto index) FALCONET_INLINE {
      if constexpr (can_broadcast && !can_end_short && M::tiles[index].pixels > 0) {
        constexpr int fitting = (M::registers - 2) / (index + 1);
        constexpr int panels = fitting < most_streams ? fitting : most_streams;
        constexpr Index width = panels * (index + 1) * M::count;
        for (; job.panel_vectors == index + 1 && column + width <= job.columns; column += width) {
          run_gemv_panels<panels, index + 1>(job, epilogue, column);
        }
      }
    });
    return column;
  }

  template <int Panels, int Vectors>
  __attribute__((noinline)) static void run_gemv_panels(const GemmJob& job,
                                                        const Parameters& epilogue, Index column) {
    constexpr Index width = Vectors * M::count;
    const Index depth = job.segments * job.segment_depth;
    const TilePosition place{0, column, M::count};
    Vector sums[1][Panels * Vectors];
    TileEpilogue::start(epilogue, place, sums);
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
    TileEpilogue::end(epilogue, place, sums);
  }

  template <int Vectors>
  FALCONET_INLINE static void run_panel(const GemmJob& job, const Parameters& epilogue,
                                        Progress progress) {
    constexpr int most = M::tiles[Vectors - 1].pixels;
    constexpr std::uint32_t step_bytes = Vectors * M::count * M::step_depth * sizeof(Weight);
    constexpr std::uint32_t cache_line = 64;
    const auto pixels = static_cast<std::uint32_t>(job.pixels);
    const std::uint32_t count = (pixels + most - 1) / most;
    const Index depth = job.segments * job.segment_depth;
    std::uint32_t bytes_per_step = step_bytes;
    if (job.prefetch == nullptr) {
      progress.prefetch_address =
          reinterpret_cast<std::uintptr_t>(progress.weights + depth * Vectors * M::count);
    } else {
      bytes_per_step =
          static_cast<std::uint32_t>(job.prefetch_bytes_per_panel * M::step_depth / depth);
    }
    const std::uint32_t share = (bytes_per_step + count - 1) / count;
    progress.prefetch_step = share < cache_line ? share : cache_line;
    if constexpr (M::inner_loop == InnerLoop::broadcast) {
      // Tiles of nearly equal height, since a short last one would be bound by latency.
      const std::uint32_t height = count * most == pixels ? most : pixels / count;
      const std::uint32_t taller = pixels - height * count;
      unroll<most>([&](auto index) FALCONET_INLINE {
        constexpr std::uint32_t rows = most - index;
        if (rows == height + 1 && taller > 0)
          run_tiles<rows, Vectors>(job, epilogue, progress, taller);
        if (rows == height) run_tiles<rows, Vectors>(job, epilogue, progress, count - taller);
      });
    } else {
      // These loops keep short tiles busy too, and having only a few heights halves the code.
      static_assert(most <= 8);
      run_tiles<most, Vectors>(job, epilogue, progress, pixels / most);
      unroll<3>([&](auto bit) FALCONET_INLINE {
        if ((pixels % most >> bit & 1U) != 0)
          run_tiles<1 << bit, Vectors>(job, epilogue, progress, 1);
      });
    }
  }

  template <int Rows, int Vectors>
  __attribute__((noinline)) static void run_tiles(const GemmJob& job, const Parameters& epilogue,
                                                  Progress& progress, Index count) {
    for (; count > 0; --count) {
      const Input* rows[Rows];
      locate_rows(job, progress, rows);
      Vector sums[Rows][Vectors];
      TileEpilogue::start(epilogue, progress.place, sums);
      if constexpr (M::inner_loop == InnerLoop::custom) {
        WeightStream<Weight> weights{progress.weights, progress.prefetch_address,
                                     progress.prefetch_step};
        M::template Loop<Rows, Vectors>::add_segments(job, weights, rows, sums);
        progress.prefetch_address = weights.prefetch_address;
      } else {
        accumulate(job, progress, rows, sums);
      }
      TileEpilogue::end(epilogue, progress.place, sums);
      progress.place.pixel += Rows;
    }
  }

  template <int Rows>
  FALCONET_INLINE static void locate_rows(const GemmJob& job, Progress& progress,
                                          const Input* (&rows)[Rows]) {
    const Index stride = job.input.pixel_stride;
    const Input* line = progress.input;
    Index position = progress.pixel_in_line;
    if (position + Rows <= job.line_length) {
      rows[0] = line + position * stride;
      FALCONET_UNROLL
      for (int row = 1; row < Rows; ++row) rows[row] = rows[row - 1] + stride;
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
    progress.input = line;
    progress.pixel_in_line = position;
  }

  template <int Rows, int Vectors>
  FALCONET_INLINE static void accumulate(const GemmJob& job, Progress& progress,
                                         const Input* const (&rows)[Rows],
                                         Vector (&sums)[Rows][Vectors]) {
    const Weight* weights = progress.weights;
    std::uintptr_t prefetch_address = progress.prefetch_address;
    const std::uintptr_t prefetch_step = progress.prefetch_step;
    const Index* segment = job.segment_offsets;
    const Index* const segments_end = segment + job.segments;
    const bool has_short_step = can_end_short && job.ends_within_step;
    const Index whole_depth = job.segment_depth - (has_short_step ? M::step_depth : 0);
    Accumulators<M, Rows, Vectors> tile(sums);
    do {
      Index k = *segment;
      const Index end = k + whole_depth;
      do {
        // NOLINTNEXTLINE(*-int-to-ptr)
        __builtin_prefetch(reinterpret_cast<const void*>(prefetch_address), 0, 2);
        tile.add_step(rows, k, weights);
        weights += Vectors * M::count * M::step_depth;
        prefetch_address += prefetch_step;
      } while ((k += M::step_depth) != end);
      if constexpr (can_end_short) {
        if (!has_short_step) continue;
        tile.template add_step<M::load_last_input>(rows, k, weights);
        weights += Vectors * M::count * M::step_depth;
      }
    } while (++segment != segments_end);
    tile.copy_to(sums);
    progress.prefetch_address = prefetch_address;
  }
};

}  // namespace falconet::cpu
