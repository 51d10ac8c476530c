// The kernel of the fast Fourier transform.
#pragma once

#include "backends/cpu/kernels/operands.h"

namespace falconet::cpu {

/// Complex numbers with their parts apart.
template <typename T>
struct SplitComplex {
  T* real = nullptr;
  T* imaginary = nullptr;
};

/// One pass in Stockham's order, which splits transforms of `radix * count` points into `radix`
/// each. The input is [radix][count][run], and the output [count][radix][run]. A run holds the same
/// point of all the transforms so far, of all the signals that are transformed together.
struct FourierPassJob {
  SplitComplex<const double> input{};
  SplitComplex<double> output{};
  /// Entry `i * root_step` is exp(-2 pi j i / (radix * count)).
  SplitComplex<const double> roots{};
  Index root_step = 1;
  Index count = 0;
  Index run = 0;
};

namespace kernel {

/// Has a variant for each radix from 2 to 5, as its `size`.
inline constexpr KernelKind<void(const FourierPassJob&)> fourier_pass("fourier_pass");

}  // namespace kernel

}  // namespace falconet::cpu
