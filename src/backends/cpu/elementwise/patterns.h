// Matches the sequences of instructions that one kernel does in a single pass, with the same
// result.
#pragma once

#include <array>
#include <optional>

#include "backends/cpu/kernels/elementwise/kernels.h"

namespace falconet::cpu {

/// An instruction's value, as that of an earlier one after a Rescale.
struct Rescaled {
  std::size_t place = 0;
  Rescale rescale{};
};

/// Looks through a multiplication by a constant and the addition of one, and then through a cast
/// to float32. If there is none of these, it gives `place` itself.
Rescaled peel_rescale(const Expression& expression, std::size_t place);

/// The float whose nearest value in its own type the instruction at `place` gives, if it is such
/// a conversion.
std::optional<std::size_t> peel_rounding(const Expression& expression, std::size_t place);

/// A whole expression that is one CombineJob.
struct Combination {
  Op op = Op::add;
  std::array<std::size_t, 2> operands{};
  CombineJob job{};  ///< Without its addresses and its block.
};

std::optional<Combination> find_combination(const Expression& expression);

}  // namespace falconet::cpu
