// Depthwise convolution with a small square kernel, which is bound by loads and not by arithmetic.
//
// The outputs of a register tile share each load of an input. A tile goes through all channels
// before the next begins, so the hardware prefetcher sees memory read and written in order.
//
// Groups that fill a vector exactly run here too, in one pass for each of a group's inputs, which
// is broadcast.
#pragma once

#include "backends/cpu/kernels/conv/kernels.h"
#include "backends/cpu/kernels/gemm/epilogue.h"
#include "backends/cpu/kernels/padding.h"

namespace falconet::cpu {

template <typename L, int Taps, int MostLines, int MostPixels, bool Grouped = false>
class DepthwiseTiles {
 public:
  using Element = typename L::Element;
  using Job = DepthwiseJob<Element>;

  /// This ignores the number of lines: it depends on the threads, and the kernels round
  /// differently.
  static bool applies(const Job& job) {
    const auto& [input, vertical, horizontal, lines, width, channels] = job.window;
    return suits_tiles(vertical, horizontal, width, Taps) && width >= least_pixels &&
           (masks_are_free || channels >= L::count);
  }

  static void run(const Job& job) {
    job.window.horizontal.stride == 1 ? run_lines<1>(job) : run_lines<2>(job);
  }

 private:
  using Vector = typename L::Vector;

  // This many of a tile's outermost columns, on each side, may be padding. So may any line.
  static constexpr int margin = Taps / 2;
  static constexpr bool masks_are_free = L::count == max_lanes;
  static constexpr Index passes = Grouped ? L::count : 1;
  // Any wider line can be cut into tiles of between this and `MostPixels`. Groups need every width,
  // since no other kernel reads their packed weights.
  static constexpr int least_pixels = Grouped ? 1 : (MostPixels + 1) / 2;

  // The padding mask has a bit for each line of inputs, and from this bit on one for each column.
  static constexpr int first_column_bit = 8;

  static constexpr int span(int outputs, int stride) { return (outputs - 1) * stride + Taps; }

  FALCONET_INLINE static auto access_to(Index channels) {
    if constexpr (masks_are_free && !Grouped) {
      return FirstLanes<L>{channels < L::count ? channels : L::count};
    } else {
      return AllLanes<L>{};
    }
  }

  // A line has tiles of two widths at most, the wider ones first.
  template <int Stride>
  static void run_lines(const Job& job) {
    const Index width = job.window.width;
    const Index count = divide_up(width, MostPixels);
    const Index narrow = width / count;
    const Index wide_end = width % count * (narrow + 1);
    for (Range left = job.window.lines; left.size() > 0; left.begin += MostLines) {
      const Index height = left.size() < MostLines ? left.size() : MostLines;
      unroll<MostLines*(MostPixels - least_pixels + 1)>([&](auto kind) FALCONET_INLINE {
        constexpr int lines = MostLines - kind % MostLines;
        constexpr int pixels = MostPixels - kind / MostLines;
        const Range part = pixels == narrow ? Range{wide_end, width} : Range{0, wide_end};
        if (lines == height && (pixels == narrow || pixels == narrow + 1) && part.size() > 0) {
          run_tiles<Stride, lines, pixels>(job, left.begin, part);
        }
      });
    }
  }

  template <int Stride, int Lines, int Pixels>
  __attribute__((noinline)) static void run_tiles(const Job& job, Index y, Range pixels) {
    static_assert(span(Lines, Stride) <= first_column_bit);
    // Tests for padding cost an in-order core much, so it has the main tile once more without them.
    constexpr bool has_inner_loop =
        sizeof(Vector) == 16 && Lines == MostLines && Pixels == MostPixels;
    constexpr std::uint32_t all_inside =
        ((1U << span(Lines, Stride)) - 1) | ((1U << span(Pixels, Stride)) - 1) << first_column_bit;
    const auto [input, vertical, horizontal, lines, width, channels] = job.window;
    const Element* const weights = job.weights;
    const auto access = access_to(channels);
    const Element* line = input.data + window_start(vertical, y) * input.line_stride;
    const std::uint32_t lines_inside =
        mask_inside(vertical, window_start(vertical, y), span(Lines, Stride));
    for (Index x = pixels.begin; x < pixels.end; x += Pixels) {
      const Index left = window_start(horizontal, x);
      std::uint32_t inside = lines_inside | mask_inside(horizontal, left, span(Pixels, Stride))
                                                << first_column_bit;
      const Element* corner = line + left * input.pixel_stride;
      const auto epilogue = epilogue_from(job.epilogue, x);
      for (Index next = 0; next < channels; next += L::count) {
        const Index channel = overlapping_vector<L>(next, channels);
        Vector sums[Lines][Pixels];
        const Vector bias = access.load(epilogue.bias + channel);
        FALCONET_UNROLL
        for (int i = 0; i < Lines * Pixels; ++i) sums[i / Pixels][i % Pixels] = bias;
        for (Index pass = 0; pass < passes; ++pass) {
          __asm__("" : "+r"(inside));  // Keeps the mask whole, in one register.
          const Image<const Element> window{corner + channel + pass, input.line_stride,
                                            input.pixel_stride};
          const Element* taps = weights + (next * passes + pass * L::count) * Taps * Taps;
          if (has_inner_loop && inside == all_inside) {
            add_window<Stride>(window, all_inside, taps, access, sums);
          } else {
            add_window<Stride>(window, inside, taps, access, sums);
          }
        }
        FALCONET_UNROLL
        for (int i = 0; i < Lines; ++i)
          apply_epilogue<L>(epilogue, y + i, channel, access, sums[i]);
      }
    }
  }

  template <int Stride, typename Access, int Lines, int Pixels>
  FALCONET_INLINE static void add_window(Image<const Element> input, std::uint32_t inside,
                                         const Element* packed, Access access,
                                         Vector (&sums)[Lines][Pixels]) {
    constexpr int rows = span(Lines, Stride);
    constexpr int columns = span(Pixels, Stride);
    const auto is_padding = [&](int bit) FALCONET_INLINE {
      return __builtin_expect((inside & 1U << bit) == 0, 0) != 0;
    };
    Vector weights[Taps][Taps];
    FALCONET_UNROLL
    for (int row = 0; row < rows; ++row, step(input.data, input.line_stride)) {
      if (row < Taps) load_weights<Stride>(packed + row * Taps * L::count, weights[row]);
      if (is_padding(row)) continue;
      const Element* pixel = input.data;
      FALCONET_UNROLL
      for (int column = 0; column < columns; ++column, step(pixel, input.pixel_stride)) {
        const bool is_outermost = column < margin || column >= columns - margin;
        if (is_outermost && is_padding(first_column_bit + column)) continue;
        Vector value = Grouped ? L::splat(*pixel) : access.load(pixel);
        L::hold(value);
        FALCONET_UNROLL
        for (int i = 0; i < Lines * Pixels; ++i) {
          const int tap_y = row - i / Pixels * Stride;
          const int tap_x = column - i % Pixels * Stride;
          if (tap_y < 0 || tap_y >= Taps || tap_x < 0 || tap_x >= Taps) continue;
          Vector& sum = sums[i / Pixels][i % Pixels];
          sum = L::multiply_add(value, weights[tap_y][tap_x], sum);
        }
      }
    }
  }

  // With a stride of two, the odd taps are a run of their own, and come last.
  template <int Stride>
  FALCONET_INLINE static void load_weights(const Element* packed, Vector (&weights)[Taps]) {
    FALCONET_UNROLL
    for (int tap = 0; tap < Taps; ++tap) {
      weights[tap * Stride % Taps] = L::load(packed + tap * L::count);
    }
  }
};

}  // namespace falconet::cpu
