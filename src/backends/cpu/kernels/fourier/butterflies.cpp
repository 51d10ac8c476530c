// The butterflies of the fast Fourier transform, with vectors along the runs.
#include <array>

#include "backends/cpu/kernels/entry.h"
#include "backends/cpu/kernels/fourier/kernels.h"
#include "backends/cpu/kernels/simd/element_loops.h"

namespace falconet::cpu::FALCONET_ISA {
namespace {

struct Complex {
  FALCONET_INLINE Complex operator+(Complex b) const {
    return {real + b.real, imaginary + b.imaginary};
  }
  FALCONET_INLINE Complex operator-(Complex b) const {
    return {real - b.real, imaginary - b.imaginary};
  }
  FALCONET_INLINE Complex operator*(double b) const { return {real * b, imaginary * b}; }
  FALCONET_INLINE Complex operator*(Complex b) const {
    return {real * b.real - imaginary * b.imaginary, real * b.imaginary + imaginary * b.real};
  }
  /// Times -j.
  FALCONET_INLINE Complex turned() const { return {imaginary, -real}; }

  double real;
  double imaginary;
};

// `x(i)` gives point `i`, and `give(k, value)` takes frequency `k`.
template <int Radix, typename Load, typename Give>
FALCONET_INLINE inline void butterfly(Load x, Give give) {
  const auto give_pair = [&](int k, Complex even, Complex odd) FALCONET_INLINE {
    give(k, even + odd.turned());
    give(Radix - k, even - odd.turned());
  };
  const Complex first = x(0);
  const Complex sum = x(1) + x(Radix - 1);
  const Complex difference = x(1) - x(Radix - 1);
  if constexpr (Radix == 2) {
    const Complex second = x(1);
    give(0, first + second);
    give(1, first - second);
  } else if constexpr (Radix == 3) {
    constexpr double sine = 0.86602540378443864676;
    give(0, first + sum);
    give_pair(1, first - sum * 0.5, difference * sine);
  } else if constexpr (Radix == 4) {
    const Complex middle = x(2);
    give(0, first + middle + sum);
    give(2, first + middle - sum);
    give_pair(1, first - middle, difference);
  } else {
    // Of one fifth of a turn, and of two.
    constexpr double cosines[] = {0.30901699437494742410, -0.80901699437494742410};
    constexpr double sines[] = {0.95105651629515357212, 0.58778525229247312917};
    const Complex inner_sum = x(2) + x(3);
    const Complex inner_difference = x(2) - x(3);
    give(0, first + sum + inner_sum);
    give_pair(1, first + sum * cosines[0] + inner_sum * cosines[1],
              difference * sines[0] + inner_difference * sines[1]);
    give_pair(2, first + sum * cosines[1] + inner_sum * cosines[0],
              difference * sines[1] - inner_difference * sines[0]);
  }
}

template <int Radix>
void fourier_pass(const FourierPassJob& given) {
  const FourierPassJob job = given;
  for (Index point = 0; point < job.count; ++point) {
    std::array<Complex, Radix> roots;
    FALCONET_UNROLL
    for (int k = 0; k < Radix; ++k) {
      const Index entry = point * k * job.root_step;
      roots[k] = {job.roots.real[entry], job.roots.imaginary[entry]};
    }
    for_each_element(job.run, [&](Index i) FALCONET_INLINE {
      butterfly<Radix>(
          [&](int part) FALCONET_INLINE {
            const Index place = (part * job.count + point) * job.run + i;
            return Complex{job.input.real[place], job.input.imaginary[place]};
          },
          [&](int k, Complex value) FALCONET_INLINE {
            const Complex turned = k == 0 ? value : value * roots[k];
            const Index place = (point * Radix + k) * job.run + i;
            job.output.real[place] = turned.real;
            job.output.imaginary[place] = turned.imaginary;
          });
    });
  }
}

}  // namespace

extern constinit const KernelTable butterflies_kernels = {
    entry<kernel::fourier_pass, fourier_pass<2>>({.size = 2}),
    entry<kernel::fourier_pass, fourier_pass<3>>({.size = 3}),
    entry<kernel::fourier_pass, fourier_pass<4>>({.size = 4}),
    entry<kernel::fourier_pass, fourier_pass<5>>({.size = 5}),
};

}  // namespace falconet::cpu::FALCONET_ISA
