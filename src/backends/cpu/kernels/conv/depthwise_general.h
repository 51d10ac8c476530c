// Depthwise convolution with any kernel size, stride and dilation.
//
// One vector of channels moves down a block of columns, so the lines that it reads stay in the L1
// cache. The horizontal taps come in runs, and the block's pixels share each load of a run's
// inputs.
//
// Groups of a few channels run here too, in as many passes as a group has channels. Between passes
// the accumulators rotate by one lane within their group, so that each meets every input of the
// group and ends where it began.
#pragma once

#include "backends/cpu/kernels/conv/depthwise_prefetch.h"
#include "backends/cpu/kernels/gemm/epilogue.h"

namespace falconet::cpu {

template <typename L, bool Grouped = false>
class GeneralDepthwise {
 public:
  using Element = typename L::Element;
  using Job = DepthwiseJob<Element>;

  static void run(const Job& job) {
    const bool is_partial = job.window.channels < L::count;
    const Index blocks = divide_up(job.window.width, is_partial ? partial_pixels : most_pixels);
    for (Index block = 0; block < blocks; ++block) {
      const Range pixels = even_part(job.window.width, blocks, block);
      find_inside(job, pixels);
      if (is_partial) {
        if constexpr (!Grouped)
          run_columns<partial_pixels, longest_tap_run(false, true)>(
              job, pixels, FirstLanes<L>{job.window.channels});
      } else {
        run_in_narrowest<4, 7, 8, 10, 14, 16>(job, pixels);
      }
    }
  }

 private:
  using Vector = typename L::Vector;

  // The accumulators, a run of weights and an input must fit the registers. With vectors of 16
  // bytes, so must all of the run's inputs.
  static constexpr int most_pixels = L::count == max_lanes ? 16 : 8;
  static constexpr int partial_pixels = 8;

  // The lines of taps that lie inside the image, for one line of outputs.
  struct Lines {
    const Element* inputs;
    const Element* weights;
    Index count;
    Index input_step;
    Index weight_step;
    Index column_step;  // Between the inputs of a run.
  };

  FALCONET_INLINE static void find_inside(const Job& job, Range pixels) {
    const SpatialAxis& horizontal = job.window.horizontal;
    std::uint32_t* mask = job.inside;
    for (const TapRun& run : job.runs) {
      *mask++ = mask_inside(horizontal, window_start(horizontal, pixels.begin) + run.pixel,
                            pixels.size() - 1 + run.taps, horizontal.stride);
    }
  }

  template <int Pixels, int... Wider>
  FALCONET_INLINE static void run_in_narrowest(const Job& job, Range pixels) {
    if constexpr (Pixels < most_pixels) {
      if (pixels.size() > Pixels) return run_in_narrowest<Wider...>(job, pixels);
    }
    run_columns<Pixels, longest_tap_run(Grouped, false)>(job, pixels, AllLanes<L>{});
  }

  template <int Pixels, int LongestRun, typename Access>
  __attribute__((noinline)) static void run_columns(const Job& original, Range pixels,
                                                    Access access) {
    const Job job = original;
    const auto& [input, vertical, horizontal, lines, width, channels] = job.window;
    const auto epilogue = epilogue_from(job.epilogue, pixels.begin);
    const Element* left = input.data + window_start(horizontal, pixels.begin) * input.pixel_stride;
    for (Index next = 0; next < channels; next += L::count) {
      const Index channel = overlapping_vector<L>(next, channels);
      const Element* weights =
          job.weights + next * job.group_channels * vertical.taps * horizontal.taps;
      for (Index y = lines.begin; y < lines.end; ++y) {
        if (should_prefetch(job, next)) prefetch_next_columns(original, y, pixels, channel);
        const Range taps = taps_inside(vertical, y);
        const Index top = window_start(vertical, y) + taps.begin * vertical.dilation;
        const Lines under{left + top * input.line_stride + channel,
                          weights + taps.begin * horizontal.taps * L::count,
                          taps.size(),
                          vertical.dilation * input.line_stride,
                          horizontal.taps * L::count,
                          horizontal.stride * input.pixel_stride};
        Vector sums[Pixels];
        const Vector bias = access.load(epilogue.bias + channel);
        FALCONET_UNROLL
        for (int pixel = 0; pixel < Pixels; ++pixel) sums[pixel] = bias;
        if (under.count > 0) add_window<LongestRun>(job, under, access, sums);
        if (pixels.size() == Pixels) {
          apply_epilogue<L>(epilogue, y, channel, access, sums);
        } else {
          apply_epilogue<L>(epilogue, y, channel, access, sums, pixels.size());
        }
      }
    }
  }

  template <int LongestRun, typename Access, int Pixels>
  FALCONET_INLINE static void add_window(const Job& job, Lines lines, Access access,
                                         Vector (&sums)[Pixels]) {
    const std::uint32_t* inside = job.inside;
    const Element* const first_input = lines.inputs;
    for (const TapRun& run : job.runs) {
      lines.inputs = first_input + run.pixel * job.window.input.pixel_stride;
      add_run<LongestRun>(job, lines, run.taps, *inside++, access, sums);
      lines.weights += run.taps * L::count;
    }
  }

  // Takes a run of at most `Taps` through all its lines and passes.
  template <int Taps, typename Access, int Pixels>
  FALCONET_INLINE static void add_run(const Job& job, Lines lines, Index taps, std::uint32_t inside,
                                      Access access, Vector (&sums)[Pixels]) {
    if constexpr (Taps > 1) {
      if (taps < Taps) return add_run<Taps - 1>(job, lines, taps, inside, access, sums);
    }
    for (Index pass = 0; pass < (Grouped ? job.group_channels : 1); ++pass) {
      const Element* inputs = lines.inputs;
      const Element* weights = lines.weights + pass * job.window.vertical.taps * lines.weight_step;
      Index remaining = lines.count;
      do {
        __asm__("" : "+r"(inside));  // Keeps the mask whole, in one register.
        add_line<Taps>(inputs, lines.column_step, weights, inside, access, sums);
        inputs += lines.input_step;
        weights += lines.weight_step;
      } while (--remaining > 0);
      if constexpr (Grouped) {
        FALCONET_UNROLL
        for (int pixel = 0; pixel < Pixels; ++pixel) {
          sums[pixel] = L::rotate_groups(sums[pixel], job.group_channels);
        }
      }
    }
  }

  template <int Taps, typename Access, int Pixels>
  FALCONET_INLINE static void add_line(const Element* source, Index column_step,
                                       const Element* weights, std::uint32_t inside, Access access,
                                       Vector (&sums)[Pixels]) {
    constexpr int span = Pixels + Taps - 1;
    // For Arm's in-order cores, where no multiply-add should wait for a load or the one before it.
    constexpr bool loads_first = sizeof(Vector) == 16 && span + Taps + Pixels < L::registers;
    Vector taps[Taps];
    FALCONET_UNROLL
    for (int tap = 0; tap < Taps; ++tap) taps[tap] = L::load(weights + tap * L::count);
    const auto add = [&](int pixel, int tap, Vector input) FALCONET_INLINE {
      if (pixel >= 0 && pixel < Pixels)
        sums[pixel] = L::multiply_add(input, taps[tap], sums[pixel]);
    };
    [[maybe_unused]] Vector inputs[span];
    FALCONET_UNROLL
    for (int column = 0; column < span; ++column, step(source, column_step)) {
      const bool is_inside = __builtin_expect((inside & 1U << column) != 0, 1);
      if constexpr (loads_first) {
        inputs[column] = is_inside ? access.load(source) : L::splat(0);
      } else if (is_inside) {
        Vector input = access.load(source);
        if constexpr (Taps > 1) L::hold(input);
        FALCONET_UNROLL
        for (int tap = 0; tap < Taps; ++tap) add(column - tap, tap, input);
      }
    }
    if constexpr (loads_first) {
      FALCONET_UNROLL
      for (int tap = 0; tap < Taps; ++tap) {
        FALCONET_UNROLL
        for (int pixel = 0; pixel < Pixels; ++pixel) add(pixel, tap, inputs[pixel + tap]);
      }
    }
  }
};

}  // namespace falconet::cpu
