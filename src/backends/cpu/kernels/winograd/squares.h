// The transforms of Winograd's F(Size x Size, 3 x 3), with vectors across the channels.
#pragma once

#include "backends/cpu/kernels/winograd/guard.h"
#include "backends/cpu/kernels/winograd/transforms.h"

namespace falconet::cpu::FALCONET_ISA {

template <typename L, int Size>
class Winograd : WinogradTransforms<L, Size + 2> {
 public:
  using Element = typename L::Element;

  static void weights(const WinogradWeightsJob& job) {
    for (Index position = 0; position < job.count; position += L::count) {
      Vector halfway[3][span];
      FALCONET_UNROLL
      for (int y = 0; y < 3; ++y) {
        Vector taps[3];
        FALCONET_UNROLL
        for (int x = 0; x < 3; ++x) {
          taps[x] = L::load(job.input + (y * 3 + x) * job.count + position);
        }
        transform_weights(taps, halfway[y]);
      }
      for (int x = 0; x < span; ++x) {
        Vector column[span];
        transform_weights({halfway[0][x], halfway[1][x], halfway[2][x]}, column);
        FALCONET_UNROLL
        for (int y = 0; y < span; ++y) {
          L::store(column[y], job.output + (y * span + x) * job.position_stride + position);
        }
      }
    }
  }

  static bool input(const WinogradInputJob<Element>& job) {
    const bool is_whole = job.patch.lines.size() == span && job.patch.pixels.size() == span;
    const float energy = is_whole ? input_tile<false>(job) : input_tile<true>(job);
    return WinogradGuard<L, Size>::is_well_conditioned(job.patch, energy);
  }

  static void output(const WinogradOutputJob<Element>& job) {
    if (job.pixels == Size && job.lines == Size) {
      output_tile<false>(job);
    } else {
      output_tile<true>(job);
    }
  }

  static void direct(const WinogradDirectJob<Element>& job) {
    const Index row = round_up(job.channels, L::count);
    WinogradGuard<L, Size>::convolve(job, [&](Index input, Index channel, Vector(&taps)[3][3]) {
      const Element* source = job.weights + input * row + channel;
      const auto recover_line = [&](int y, Vector(&line)[3]) FALCONET_INLINE {
        recover_taps(line, [&](int x) FALCONET_INLINE {
          return L::load(source + (y * span + x) * job.position_stride);
        });
      };
      Vector halfway[span][3];
      FALCONET_UNROLL
      for (const int y : {0, 1, 2, span - 1}) recover_line(y, halfway[y]);
      FALCONET_UNROLL
      for (int x = 0; x < 3; ++x) {
        recover_taps(taps[x], [&](int y) FALCONET_INLINE { return halfway[y][x]; });
      }
      clear_noise(taps);
    });
  }

 private:
  using Vector = typename L::Vector;
  static constexpr int span = Size + 2;
  static constexpr bool fits_registers = 2 * span * span <= L::registers;
  using Base = WinogradTransforms<L, span>;
  using Points = typename Base::Points;
  using Base::add_scaled, Base::pairs, Base::scaled, Base::transform_input, Base::without_noise;

  FALCONET_INLINE static void transform_weights(const Vector (&taps)[3], Vector (&result)[span]) {
    constexpr double at_zero = 1 / Points::coefficient(0);
    result[0] = scaled(at_zero, taps[0]);
    unroll<pairs>([&](auto pair) FALCONET_INLINE {
      constexpr double point = Points::points[pair];
      constexpr double factor = 1 / Points::divisor(pair);
      const Vector even = add_scaled(taps[0], point * point, taps[2]);
      result[1 + 2 * pair] = scaled(factor, add_scaled(even, point, taps[1]));
      result[2 + 2 * pair] = scaled(factor, add_scaled(even, -point, taps[1]));
    });
    result[span - 1] = taps[2];
  }

  // Inverts `transform_weights` from the points 0, 1, -1 and infinity, so the weights need not be
  // kept twice. The middle tap comes back to within a rounding error of its neighbours.
  template <typename Load>
  FALCONET_INLINE static void recover_taps(Vector (&taps)[3], Load at_position) {
    constexpr double at_zero = Points::coefficient(0);
    constexpr double half_divisor = Points::divisor(0) / 2;
    taps[0] = scaled(at_zero, at_position(0));
    taps[1] = scaled(half_divisor, L::subtract(at_position(1), at_position(2)));
    taps[2] = at_position(span - 1);
  }

  FALCONET_INLINE static void clear_noise(Vector (&taps)[3][3]) {
    constexpr double noise_share = std::is_same_v<Element, float> ? 0x1p-21 : 0x1p-9;
    Vector bound = L::splat(0);
    for (const auto& line : taps) {
      for (const Vector tap : line) bound = L::at_least(L::at_least(bound, tap), scaled(-1, tap));
    }
    bound = scaled(noise_share, bound);
    for (Vector* tap : {&taps[0][1], &taps[1][0], &taps[1][1], &taps[1][2], &taps[2][1]}) {
      *tap = without_noise(*tap, bound);
    }
  }

  FALCONET_INLINE static void transform_output(const Vector (&values)[span],
                                               Vector (&result)[Size]) {
    Vector halves[2][pairs];
    unroll<pairs>([&](auto pair) FALCONET_INLINE {
      halves[0][pair] = L::add(values[1 + 2 * pair], values[2 + 2 * pair]);
      halves[1][pair] = L::subtract(values[1 + 2 * pair], values[2 + 2 * pair]);
    });
    unroll<Size>([&](auto power) FALCONET_INLINE {
      result[power] = halves[power % 2][0];
      unroll<pairs - 1>([&](auto before) FALCONET_INLINE {
        constexpr double factor = Points::raised(before + 1, decltype(power)::value);
        result[power] = add_scaled(result[power], factor, halves[power % 2][before + 1]);
      });
    });
    result[0] = L::add(result[0], values[0]);
    result[Size - 1] = L::add(result[Size - 1], values[span - 1]);
  }

  // Gives the patch's energy.
  template <bool AtEdge>
  static float input_tile(const WinogradInputJob<Element>& original) {
    const WinogradInputJob<Element> job = original;
    const WinogradPatch<Element>& patch = job.patch;
    const std::uint32_t lines = (1U << patch.lines.end) - (1U << patch.lines.begin);
    Vector energy = L::splat(0);
    for (Index next = 0; next < patch.channels; next += L::count) {
      const Index channel = overlapping_vector<L>(next, patch.channels);
      Vector halfway[span][span];
      const Element* column = patch.image.data + channel;
      repeat<span, fits_registers>([&](int x) FALCONET_INLINE {
        if (AtEdge && (x < patch.pixels.begin || x >= patch.pixels.end)) {
          FALCONET_UNROLL
          for (int y = 0; y < span; ++y) halfway[y][x] = L::splat(0);
          return;
        }
        Vector values[span];
        const Element* source = column;
        std::uint32_t inside = lines;
        if (AtEdge) __asm__("" : "+r"(inside));  // Keeps the mask whole, in one register.
        FALCONET_UNROLL
        for (int y = 0; y < span; ++y) {
          values[y] = L::splat(0);
          if (AtEdge && (inside & 1U << y) == 0) continue;
          values[y] = L::load(source);
          step(source, patch.image.line_stride);
        }
        Vector squares = Energy<L>::of(values[0]);
        FALCONET_UNROLL
        for (int y = 1; y < span; ++y) squares = Energy<L>::with(squares, values[y]);
        energy = Energy<L>::join(energy, squares);
        transform_input(values,
                        [&](int y, Vector value) FALCONET_INLINE { halfway[y][x] = value; });
        column += patch.image.pixel_stride;
      });
      Element* target = job.output + channel;
      repeat<span, fits_registers>([&](int y) FALCONET_INLINE {
        transform_input(halfway[y], [&](int /*x*/, Vector value) FALCONET_INLINE {
          L::store(value, target);
          step(target, job.position_stride);
        });
      });
    }
    return Energy<L>::total(energy);
  }

  template <bool AtEdge>
  static void output_tile(const WinogradOutputJob<Element>& original) {
    const WinogradOutputJob<Element> job = original;
    for (Index next = 0; next < job.channels; next += L::count) {
      const Index channel = overlapping_vector<L>(next, job.channels);
      Vector halfway[Size][span];
      repeat<span, fits_registers>([&](int x) FALCONET_INLINE {
        const Element* source = job.input + x * job.position_stride + channel;
        Vector values[span];
        FALCONET_UNROLL
        for (int y = 0; y < span; ++y, step(source, span * job.position_stride))
          values[y] = L::load(source);
        Vector result[Size];
        transform_output(values, result);
        FALCONET_UNROLL
        for (int y = 0; y < Size; ++y) halfway[y][x] = result[y];
      });
      repeat<Size, fits_registers>([&](int y) FALCONET_INLINE {
        if (AtEdge && y >= job.lines) return;
        // The bias goes in at the point 1, which adds to every output alike.
        halfway[y][1] = L::add(halfway[y][1], L::load(job.epilogue.bias + channel));
        Vector result[Size];
        transform_output(halfway[y], result);
        apply_epilogue<L>(job.epilogue, y, channel, AllLanes<L>{}, result,
                          AtEdge ? job.pixels : Size);
      });
    }
  }
};

}  // namespace falconet::cpu::FALCONET_ISA
