// The transforms of Winograd's method along one axis, with vectors across the channels. The number
// of positions is fixed, and the job divides it between outputs and taps.
#include <limits>

#include "backends/cpu/kernels/entry.h"
#include "backends/cpu/kernels/gemm/epilogue.h"
#include "backends/cpu/kernels/simd/float_lanes.h"
#include "backends/cpu/kernels/winograd/guard.h"
#include "backends/cpu/kernels/winograd/transforms.h"

namespace falconet::cpu::FALCONET_ISA {

template <typename L, int Positions>
class LineWinograd : WinogradTransforms<L, Positions> {
 public:
  static void weights(const WinogradLine& line, const WinogradWeightsJob& job) {
    float* output = job.output;
    line.for_each_piece([&](Index y, Index first, Index taps) FALCONET_INLINE {
      const float* input = job.input + (y * line.taps + first) * job.count;
      for (Index i = 0; i < job.count; i += L::count, output += L::count) {
        const auto tap = [&](Index number) FALCONET_INLINE {
          return number < taps ? L::load(input + number * line.stride * job.count + i)
                               : L::splat(0);
        };
        L::store(scaled(1 / Points::coefficient(0), tap(0)), output);
        unroll<pairs>([&](auto pair) FALCONET_INLINE {
          constexpr double point = Points::points[pair];
          constexpr double factor = 1 / Points::divisor(pair);
          Vector halves[2] = {L::splat(0), L::splat(0)};
          for (Index number = (taps - 1) / 2 * 2; number >= 0; number -= 2) {
            halves[0] = add_scaled(tap(number), point * point, halves[0]);
            halves[1] = add_scaled(tap(number + 1), point * point, halves[1]);
          }
          float* target = output + (1 + 2 * pair) * job.position_stride;
          L::store(scaled(factor, add_scaled(halves[0], point, halves[1])), target);
          L::store(scaled(factor, add_scaled(halves[0], -point, halves[1])),
                   target + job.position_stride);
        });
        L::store(tap(line.piece_taps - 1), output + (Positions - 1) * job.position_stride);
      }
    });
  }

  static bool input(const WinogradLine& line, const WinogradInputJob<float>& job) {
    const WinogradPatch<float>& patch = job.patch;
    Vector energy = L::splat(0);
    float* output = job.output;
    line.for_each_piece([&](Index y, Index first, Index /*taps*/) FALCONET_INLINE {
      const bool is_whole =
          is_inside(patch, y, first) && is_inside(patch, y, first + (Positions - 1) * line.stride);
      const Piece piece{y, first, line.stride, output};
      energy =
          L::add(energy, is_whole ? input_piece<false>(job, piece) : input_piece<true>(job, piece));
      output += patch.channels;
    });
    const float total = L::sum_of_lanes(energy);
    return total <= std::numeric_limits<float>::max() &&
           (total == 0 || windows_reach(line, patch, total * least_window_share));
  }

  static void output(const WinogradLine& line, const WinogradOutputJob<float>& given) {
    const WinogradOutputJob<float> job = given;
    const Index last = line.outputs - 1;
    for (Index next = 0; next < job.channels; next += L::count) {
      const Index channel = overlapping_vector<L>(next, job.channels);
      const auto at = [&](Index position) FALCONET_INLINE {
        return L::load(job.input + position * job.position_stride + channel);
      };
      Vector halves[2][pairs];
      unroll<pairs>([&](auto pair) FALCONET_INLINE {
        Vector plus = at(1 + 2 * pair);
        // The bias goes in at the point 1, which adds to every output alike.
        if (pair == 0) plus = L::add(plus, L::load(job.epilogue.bias + channel));
        halves[0][pair] = L::add(plus, at(2 + 2 * pair));
        halves[1][pair] = L::subtract(plus, at(2 + 2 * pair));
      });
      Vector result[Positions - 1];
      unroll<Positions - 1>([&](auto power) FALCONET_INLINE {
        result[power] = halves[power % 2][0];
        if (power >= job.pixels) return;
        unroll<pairs - 1>([&](auto before) FALCONET_INLINE {
          constexpr double factor = Points::raised(before + 1, decltype(power)::value);
          result[power] = add_scaled(result[power], factor, halves[power % 2][before + 1]);
        });
        if (power == 0) result[power] = L::add(result[power], at(0));
        if (power == last) result[power] = L::add(result[power], at(Positions - 1));
      });
      apply_epilogue<L>(job.epilogue, 0, channel, AllLanes<L>{}, result, job.pixels);
    }
  }

  static void direct(const WinogradLine& line, const WinogradDirectJob<float>& job) {
    // A tap is the first output of an impulse under it, which is the sum of the finite positions.
    Vector impulses[Positions][Positions];
    for (Index tap = 0; tap < line.piece_taps; ++tap) {
      Vector impulse[Positions];
      for (Index i = 0; i < Positions; ++i) impulse[i] = L::splat(i == tap ? 1 : 0);
      transform_input(impulse, [&](int position, Vector value)
                                   FALCONET_INLINE { impulses[tap][position] = value; });
    }
    const WinogradPatch<float>& patch = job.patch;
    const Index row = round_up(job.channels, L::count);
    for_each_vector<L>(job.channels, [&](Index channel, auto access) FALCONET_INLINE {
      Vector sums[Positions - 1];
      for (Vector& sum : sums) sum = access.load(job.epilogue.bias + channel);
      const float* weights = job.weights + channel;
      line.for_each_piece([&](Index y, Index first, Index count) FALCONET_INLINE {
        for (Index input = 0; input < patch.channels; ++input, weights += row) {
          Vector taps[Positions];
          recover_taps({weights, job.position_stride}, impulses, count, taps);
          for (Index i = 0; i < count + job.pixels - 1; ++i) {
            const Index x = first + i * line.stride;
            if (!is_inside(patch, y, x)) continue;
            const Vector value = L::splat(pixel_at(patch, y, x)[input]);
            for (Index pixel = i < count ? 0 : i - count + 1; pixel <= i && pixel < job.pixels;
                 ++pixel) {
              sums[pixel] = L::multiply_add(value, taps[i - pixel], sums[pixel]);
            }
          }
        }
      });
      apply_epilogue<L>(job.epilogue, 0, channel, access, sums, job.pixels);
    });
  }

 private:
  using Base = WinogradTransforms<L, Positions>;
  using Vector = typename L::Vector;
  using Points = typename Base::Points;
  using Base::add_scaled, Base::pairs, Base::scaled, Base::transform_input, Base::without_noise;

  struct Piece {
    Index y;
    Index first;
    Index stride;
    float* output;
  };

  // Gives the energy in each lane.
  template <bool AtEdge>
  static Vector input_piece(const WinogradInputJob<float> job, const Piece piece) {
    const WinogradPatch<float>& patch = job.patch;
    Vector energy = L::splat(0);
    for (Index next = 0; next < patch.channels; next += L::count) {
      const Index channel = overlapping_vector<L>(next, patch.channels);
      Vector values[Positions];
      Vector squares = L::splat(0);
      const float* source = pixel_at(patch, piece.y, piece.first) + channel;
      FALCONET_UNROLL
      for (int i = 0; i < Positions; ++i, step(source, piece.stride * patch.image.pixel_stride)) {
        const bool is_real = !AtEdge || is_inside(patch, piece.y, piece.first + i * piece.stride);
        values[i] = is_real ? L::load(source) : L::splat(0);
        squares = L::multiply_add(values[i], values[i], squares);
      }
      energy = L::add(energy, squares);
      float* target = piece.output + channel;
      transform_input(values, [&](int /*position*/, Vector value) FALCONET_INLINE {
        L::store(value, target);
        step(target, job.position_stride);
      });
    }
    return energy;
  }

  // Whether each window has this much energy. It looks from a window's end, so that a pixel which
  // has enough alone vouches for as many windows as it can.
  static bool windows_reach(const WinogradLine& line, const WinogradPatch<float>& patch,
                            float least) {
    Index vouched = -1;
    for (Index left = 0; left < line.outputs * line.stride && left < patch.pixels.end;
         left += line.stride) {
      float window = left <= vouched ? least : 0;
      for (Index x = left + line.taps - 1; x >= left && window < least; --x) {
        for (Index y = patch.lines.begin; y < patch.lines.end && window < least; ++y) {
          if (!is_inside(patch, y, x)) continue;
          const float energy = energy_of<L>(pixel_at(patch, y, x), patch.channels);
          if (energy >= least) vouched = x;
          window += energy;
        }
      }
      if (window < least) return false;
    }
    return true;
  }

  static void recover_taps(Matrix<const float> positions,
                           const Vector (&impulses)[Positions][Positions], Index count,
                           Vector (&taps)[Positions]) {
    constexpr double noise_share = 0x1p-17;
    Vector bound = L::splat(0);
    for (Index tap = 0; tap < count; ++tap) {
      taps[tap] = L::splat(0);
      for (Index position = 0; position < Positions - 1; ++position) {
        taps[tap] =
            L::multiply_add(impulses[tap][position],
                            L::load(positions.data + position * positions.stride), taps[tap]);
      }
      bound = L::at_least(L::at_least(bound, taps[tap]), scaled(-1, taps[tap]));
    }
    for (Index tap = 0; tap < count; ++tap)
      taps[tap] = without_noise(taps[tap], scaled(noise_share, bound));
  }
};

using ShortLine = LineWinograd<FloatLanes, 8>;
using LongLine = LineWinograd<FloatLanes, 12>;

extern constinit const KernelTable lines_kernels = {
    entry<kernel::line_weights, ShortLine::weights, float_lane_format>({.size = 8}),
    entry<kernel::line_input, ShortLine::input>({.size = 8}),
    entry<kernel::line_output, ShortLine::output>({.size = 8}),
    entry<kernel::line_direct, ShortLine::direct>({.size = 8}),
    entry<kernel::line_weights, LongLine::weights, float_lane_format>({.size = 12}),
    entry<kernel::line_input, LongLine::input>({.size = 12}),
    entry<kernel::line_output, LongLine::output>({.size = 12}),
    entry<kernel::line_direct, LongLine::direct>({.size = 12}),
};

}  // namespace falconet::cpu::FALCONET_ISA
