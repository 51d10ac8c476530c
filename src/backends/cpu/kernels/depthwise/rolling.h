// Depthwise convolution of 3x3, which has so little to multiply that its loads set the pace.
//
// One vector of channels moves down a strip a few pixels wide. Its nine weights stay in registers,
// and so do the sums of every output line that is under way, so each input is loaded once.
#pragma once

#include "backends/cpu/kernels/depthwise/fetching.h"

namespace falconet::cpu {

template <typename L>
class RollingDepthwise {
 public:
  static bool applies(const DepthwiseJob& job) {
    const auto& [input, down, across, lines, width, channels] = job.window;
    const Index overhang = window_start(across, width - 1) + taps - across.input_size;
    return down.taps == taps && across.taps == taps && down.dilation == 1 && across.dilation == 1 &&
           down.stride == across.stride && across.stride <= 2 && across.pad <= 1 && overhang <= 1 &&
           width >= least_pixels(across.stride) && (masks_are_free || channels >= L::count);
  }

  static void run(const DepthwiseJob& job) {
    job.window.across.stride == 1 ? run_strips<1>(job) : run_strips<2>(job);
  }

 private:
  using Vector = typename L::Vector;

  static constexpr int taps = 3;
  static constexpr bool masks_are_free = L::count == max_lanes;

  // The open sums fill the registers beside the weights. Four lanes leave room for loading ahead,
  // which Arm's in-order cores need. With sixteen registers, some weights are read from the stack.
  static constexpr int most_pixels(Index stride) {
    if (L::registers < 32) return stride == 1 ? 3 : 4;
    return L::count == 4 ? 5 : 7;
  }

  // Any wider line can be cut into strips between this and the most.
  static constexpr int least_pixels(Index stride) { return (most_pixels(stride) + 1) / 2; }

  template <int Stride>
  static void run_strips(const DepthwiseJob& job) {
    constexpr int least = least_pixels(Stride);
    const Index channels = job.window.channels;
    const Index strips = divide_up(job.window.width, most_pixels(Stride));
    for (Index strip = 0; strip < strips; ++strip) {
      const Range pixels = even_part(job.window.width, strips, strip);
      unroll<most_pixels(Stride) - least + 1>([&](auto more) FALCONET_INLINE {
        if (pixels.size() != least + more) return;
        if constexpr (masks_are_free) {
          const FirstLanes<L> real{channels < L::count ? channels : L::count};
          run_strip<Stride, least + more>(job, pixels.begin, real);
        } else {
          run_strip<Stride, least + more>(job, pixels.begin, AllLanes<L>{});
        }
      });
    }
  }

  // The lines of a strip's input, from the top down. Only its outer columns may be padding.
  struct Source {
    const float* line;
    Index y;
    bool has_first;
    bool has_last;
  };

  template <int Stride, int Pixels, typename Access>
  __attribute__((noinline)) static void run_strip(const DepthwiseJob& job, Index x, Access access) {
    constexpr int open_lines = (taps + Stride - 1) / Stride;
    const WindowJob window = job.window;
    const Finish finish = finish_from(job.finish, x);
    const Index left = window_start(window.across, x);
    const Index top = window_start(window.down, window.lines.begin);
    const float* corner =
        window.input.data + top * window.input.line_stride + left * window.input.pixel_stride;
    const bool has_last = left + (Pixels - 1) * Stride + taps <= window.across.input_size;

    for (Index next = 0; next < window.channels; next += L::count) {
      const Index channel = overlapping_vector<L>(next, window.channels);
      Vector weights[taps][taps];
      load_weights<Stride>(job.weights + next * taps * taps, weights);
      Vector sums[open_lines][Pixels];
      FALCONET_UNROLL
      for (int i = 0; i < open_lines * Pixels; ++i) {
        sums[i / Pixels][i % Pixels] = access.load(finish.bias + channel);
      }

      const bool fetches = fetches_ahead(job, next);
      Source source{corner + channel, top, left >= 0, has_last};
      const auto add_lines = [&](int first_tap, int end_tap) FALCONET_INLINE {
        FALCONET_UNROLL
        for (int tap = first_tap; tap < end_tap; ++tap) {
          add_line<Stride>(window, source, access, tap, weights, sums);
        }
      };
      add_lines(0, taps - Stride);
      for (Index y = window.lines.begin; y < window.lines.end; ++y) {
        if (fetches) fetch_next_strip(job, y, {x, x + Pixels}, channel);
        add_lines(taps - Stride, taps);
        finish_pixels<L>(finish, y, channel, access, sums[0]);
        open(access.load(finish.bias + channel), sums);
      }
    }
  }

  // With a stride of two, the middle tap is a run of its own and comes last.
  template <int Stride>
  FALCONET_INLINE static void load_weights(const float* packed, Vector (&weights)[taps][taps]) {
    FALCONET_UNROLL
    for (int tap = 0; tap < taps * taps; ++tap) {
      weights[tap / taps][tap * Stride % taps] = L::load(packed + tap * L::count);
    }
  }

  // Drops the first line of sums, and starts a new last one.
  template <int Lines, int Pixels>
  FALCONET_INLINE static void open(Vector bias, Vector (&sums)[Lines][Pixels]) {
    FALCONET_UNROLL
    for (int pixel = 0; pixel < Pixels; ++pixel) {
      FALCONET_UNROLL
      for (int line = 1; line < Lines; ++line) sums[line - 1][pixel] = sums[line][pixel];
      sums[Lines - 1][pixel] = bias;
    }
  }

  // Adds the source's next line to every open output whose window holds it. For the first line of
  // sums, it lies under line `first_tap` of the weights.
  template <int Stride, typename Access, int Lines, int Pixels>
  FALCONET_INLINE static void add_line(const WindowJob& window, Source& source, Access access,
                                       int first_tap, const Vector (&weights)[taps][taps],
                                       Vector (&sums)[Lines][Pixels]) {
    constexpr int span = (Pixels - 1) * Stride + taps;
    const float* pixel = std::exchange(source.line, source.line + window.input.line_stride);
    if (static_cast<std::size_t>(source.y++) >= static_cast<std::size_t>(window.down.input_size))
        [[unlikely]] {
      return;
    }
    FALCONET_UNROLL
    for (int column = 0; column < span; ++column, step(pixel, window.input.pixel_stride)) {
      if ((column == 0 && !source.has_first) || (column == span - 1 && !source.has_last)) continue;
      Vector input = access.load(pixel);
      L::hold(input);
      FALCONET_UNROLL
      for (int i = 0; i < Lines * Pixels; ++i) {
        const int tap_y = first_tap - i / Pixels * Stride;
        const int tap_x = column - i % Pixels * Stride;
        if (tap_y < 0 || tap_x < 0 || tap_x >= taps) continue;
        Vector& sum = sums[i / Pixels][i % Pixels];
        sum = L::multiply_add(input, weights[tap_y][tap_x], sum);
      }
    }
  }
};

}  // namespace falconet::cpu
