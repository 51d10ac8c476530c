// What Winograd's transforms share, in one dimension or two.
//
// They follow from Toom-Cook interpolation at 0, infinity and pairs of points +p and -p. A pair's
// two rows share their even and odd halves, which about halves the arithmetic.
#pragma once

#include <array>

#include "backends/cpu/kernels/simd/loops.h"

namespace falconet::cpu::FALCONET_ISA {

template <int Pairs>
struct WinogradPoints {
  /// Each list was the most accurate of those tried.
  static constexpr std::array<double, 5> points =
      Pairs <= 3 ? std::array<double, 5>{1, 2, 0.5}
                 : std::array<double, 5>{1, 1.5, 2.0 / 3, 3, 1.0 / 3};

  /// The coefficient of `u^power` in the product of `u - p * p` over all pairs but `skipped`.
  static constexpr double coefficient(int power, int skipped = -1) {
    std::array<double, Pairs + 1> product = {1};
    for (int pair = 0; pair < Pairs; ++pair) {
      if (pair == skipped) continue;
      for (int i = Pairs; i >= 0; --i) {
        product[i] = (i > 0 ? product[i - 1] : 0) - product[i] * points[pair] * points[pair];
      }
    }
    return product[power];
  }

  static constexpr double raised(int pair, int power) {
    return power == 0 ? 1 : points[pair] * raised(pair, power - 1);
  }

  /// What the weights at a pair's points are divided by, so that the other transforms need not be.
  static constexpr double divisor(int pair) {
    double value = 0;
    for (int power = 0; power < Pairs; ++power) {
      value += coefficient(power, pair) * raised(pair, 2 * power);
    }
    return 2 * raised(pair, 2) * value;
  }
};

/// For tiles of `span` positions along an axis.
template <typename L, int span>
struct WinogradTransforms {
  using Vector = typename L::Vector;
  static constexpr int pairs = span / 2 - 1;
  using Points = WinogradPoints<pairs>;

  /// `sum + factor * value`. The factor is a constant once inlined, so the branches vanish.
  FALCONET_INLINE static Vector add_scaled(Vector sum, double factor, Vector value) {
    if (factor == 1) return L::add(sum, value);
    if (factor == -1) return L::subtract(sum, value);
    return L::multiply_add(L::splat(static_cast<float>(factor)), value, sum);
  }

  FALCONET_INLINE static Vector scaled(double factor, Vector value) {
    return L::multiply(L::splat(static_cast<float>(factor)), value);
  }

  /// Every other value from `First`, weighted by the product polynomial without the pair `Skipped`.
  template <int First, int Skipped>
  FALCONET_INLINE static Vector alternate_sum(const Vector (&values)[span]) {
    constexpr int degree = Skipped < 0 ? pairs : pairs - 1;
    Vector sum = values[First + 2 * degree];
    unroll<degree>([&](auto power) FALCONET_INLINE {
      constexpr double factor = Points::coefficient(power, Skipped);
      sum = add_scaled(sum, factor, values[First + 2 * power]);
    });
    return sum;
  }

  /// Calls `store(position, value)` for each position in turn.
  template <typename Store>
  FALCONET_INLINE static void transform_input(const Vector (&values)[span], Store store) {
    store(0, alternate_sum<0, -1>(values));
    unroll<pairs>([&](auto pair) FALCONET_INLINE {
      constexpr double point = Points::points[pair];
      const Vector even = alternate_sum<2, pair>(values);
      const Vector odd = alternate_sum<1, pair>(values);
      store(1 + 2 * pair, add_scaled(even, point, odd));
      store(2 + 2 * pair, add_scaled(even, -point, odd));
    });
    store(span - 1, alternate_sum<1, -1>(values));
  }

  /// Makes a pruned tap zero again once it is recovered, or an outlier would multiply its rounding
  /// error. A tap of twice the bound or more stays as it is.
  FALCONET_INLINE static Vector without_noise(Vector tap, Vector bound) {
    const auto bounded = [&](Vector x) FALCONET_INLINE {
      return L::at_most(L::at_least(x, scaled(-1, bound)), bound);
    };
    const Vector excess = L::subtract(tap, bounded(tap));
    return L::add(excess, bounded(excess));
  }
};

}  // namespace falconet::cpu::FALCONET_ISA
