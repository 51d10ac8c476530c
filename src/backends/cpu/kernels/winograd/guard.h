// Finds the ill-conditioned tiles, which Winograd's method would get wrong, and convolves them
// directly.
//
// The transforms mix all pixels of a tile, so each result has a rounding error in proportion to the
// whole tile's magnitude. That would swamp a window beside an outlier, turn a window of zeros into
// noise, and spread a NaN. Magnitudes are compared as energies: sums of squares over all channels.
#pragma once

#include <cstring>
#include <limits>

#include "backends/cpu/kernels/gemm/epilogue.h"
#include "backends/cpu/kernels/winograd/kernels.h"

namespace falconet::cpu {

/// A window of a uniform patch has a seventh of the energy, or more. One with this share has at
/// most 24 times the usual relative error, and ordinary activations hardly ever fall below it.
inline constexpr float least_window_share = 0x1p-12F;

template <typename T>
FALCONET_INLINE inline const T* pixel_at(const WinogradPatch<T>& patch, Index y, Index x) {
  return patch.image.data + (y - patch.lines.begin) * patch.image.line_stride +
         (x - patch.pixels.begin) * patch.image.pixel_stride;
}

template <typename T>
FALCONET_INLINE inline bool is_inside(const WinogradPatch<T>& patch, Index y, Index x) {
  return y >= patch.lines.begin && y < patch.lines.end && x >= patch.pixels.begin &&
         x < patch.pixels.end;
}

/// Gathers the energy of some vectors in the lanes of one.
template <typename L, typename = typename L::Element>
struct Energy {
  using Vector = typename L::Vector;

  static Vector of(Vector value) { return L::multiply(value, value); }
  static Vector with(Vector energy, Vector value) { return L::multiply_add(value, value, energy); }
  static Vector join(Vector a, Vector b) { return L::add(a, b); }
  static float total(Vector energy) { return L::sum_of_lanes(energy); }
};

/// Squares would overflow float16, so that of the largest magnitude stands for their sum.
template <typename L>
struct Energy<L, Float16> {
  using Vector = typename L::Vector;

  static Vector of(Vector value) { return L::absolute(value); }
  static Vector with(Vector energy, Vector value) { return join(energy, of(value)); }
  static Vector join(Vector a, Vector b) { return L::at_least(a, b); }
  static float total(Vector energy) {
    constexpr float most = 65504.0F / 4;  // The input transform adds four values.
    const float peak = L::largest_lane(energy);
    return peak > most ? std::numeric_limits<float>::infinity() : peak * peak;
  }
};

template <typename L>
FALCONET_INLINE inline float energy_of(const typename L::Element* pixel, Index channels) {
  auto energy = L::splat(0);
  for (Index next = 0; next < channels; next += L::count) {
    energy = Energy<L>::with(energy, L::load(pixel + overlapping_vector<L>(next, channels)));
  }
  return Energy<L>::total(energy);
}

template <typename L, int Size>
class WinogradGuard {
 public:
  using Element = typename L::Element;
  using Patch = WinogradPatch<Element>;

  /// Whether the patch's energy is finite, and every window has its share of it.
  FALCONET_INLINE static bool is_well_conditioned(const Patch& patch, float energy) {
    if (!(energy <= std::numeric_limits<float>::max())) return false;
    const float least = energy * least_window_share;
    return probes_reach(patch, least) || windows_reach(patch, least);
  }

  /// `recover(input, channel, taps)` gives a vector of filters, as `taps[x][y]`.
  template <typename Recover>
  static void convolve(const WinogradDirectJob<Element>& job, Recover recover) {
    for (Index channel = 0; channel < job.channels; channel += L::count) {
      const Index count = job.channels - channel;
      const auto load = [&](const Element* source) {
        return count < L::count ? L::load_first(source, count) : L::load(source);
      };
      Vector sums[Size][Size];
      const Vector bias = load(job.epilogue.bias + channel);
      for (int i = 0; i < Size * Size; ++i) sums[i / Size][i % Size] = bias;
      for (Index first = 0; first < job.patch.channels; first += slice_depth) {
        Slice slice;
        pack_slice(job.patch, first, slice);
        for (Index k = 0; k < slice.depth; ++k) recover(first + k, channel, slice.taps[k]);
        for (Index y = 0; y < job.lines; ++y) add_line(slice, y, sums[y]);
      }
      for (Index y = 0; y < job.lines; ++y) {
        if (count < L::count) {
          apply_epilogue<L>(job.epilogue, y, channel, FirstLanes<L>{count}, sums[y], job.pixels);
        } else {
          apply_epilogue<L>(job.epilogue, y, channel, AllLanes<L>{}, sums[y], job.pixels);
        }
      }
    }
  }

 private:
  using Vector = typename L::Vector;
  static constexpr int span = Size + 2;

  // The taps and pixels of this many input channels stay in the L1 cache.
  static constexpr Index slice_depth = 32;

  struct Slice {
    Vector taps[slice_depth][3][3];
    Element inputs[span][span][slice_depth];
    Index depth;
  };

  // A quick, sufficient test. Every window holds one of the pixels that lie three apart, or else
  // the nearest one that is not padding. If each of those has enough energy alone, so has every
  // window.
  FALCONET_INLINE static bool probes_reach(const Patch& patch, float least) {
    const auto nearest = [](Index place, Range inside) FALCONET_INLINE {
      return place < inside.begin ? inside.begin : place < inside.end ? place : inside.end - 1;
    };
    for (Index y = 2; y < span; y += 3) {
      for (Index x = 2; x < span; x += 3) {
        const Element* probe = pixel_at(patch, nearest(y, patch.lines), nearest(x, patch.pixels));
        if (energy_of<L>(probe, patch.channels) < least) return false;
      }
    }
    return true;
  }

  __attribute__((noinline)) static bool windows_reach(const Patch& patch, float least) {
    float energies[span][span] = {};
    for (Index y = patch.lines.begin; y < patch.lines.end; ++y) {
      for (Index x = patch.pixels.begin; x < patch.pixels.end; ++x) {
        energies[y][x] = energy_of<L>(pixel_at(patch, y, x), patch.channels);
      }
    }
    for (Index y = 0; y < Size && y < patch.lines.end; ++y) {
      for (Index x = 0; x < Size && x < patch.pixels.end; ++x) {
        float window = 0;
        for (int tap = 0; tap < 9; ++tap) window += energies[y + tap / 3][x + tap % 3];
        if (window < least) return false;
      }
    }
    return true;
  }

  // Copies the channels from `first` on, with their padding.
  static void pack_slice(const Patch& patch, Index first, Slice& slice) {
    slice.depth = patch.channels - first < slice_depth ? patch.channels - first : slice_depth;
    const std::size_t bytes = static_cast<std::size_t>(slice.depth) * sizeof(Element);
    for (int y = 0; y < span; ++y) {
      for (int x = 0; x < span; ++x) {
        if (is_inside(patch, y, x)) {
          std::memcpy(slice.inputs[y][x], pixel_at(patch, y, x) + first, bytes);
        } else {
          std::memset(slice.inputs[y][x], 0, bytes);
        }
      }
    }
  }

  FALCONET_INLINE static void add_line(const Slice& slice, Index y, Vector (&line)[Size]) {
    Vector sums[Size];
    FALCONET_UNROLL
    for (int x = 0; x < Size; ++x) sums[x] = line[x];
    for (int tap_y = 0; tap_y < 3; ++tap_y) {
      for (Index k = 0; k < slice.depth; ++k) {
        FALCONET_UNROLL
        for (int i = 0; i < 3 * Size; ++i) {
          const int tap_x = i / Size;
          const int x = i % Size;
          sums[x] = L::multiply_add(L::splat(slice.inputs[y + tap_y][x + tap_x][k]),
                                    slice.taps[k][tap_x][tap_y], sums[x]);
        }
      }
    }
    FALCONET_UNROLL
    for (int x = 0; x < Size; ++x) line[x] = sums[x];
  }
};

}  // namespace falconet::cpu
