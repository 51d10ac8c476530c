// Reduces an array to one value. A `Reducer` has the members of Sum.
#pragma once

#include "backends/cpu/kernels/reduce/kernels.h"
#include "backends/cpu/kernels/simd/vector_math.h"

namespace falconet::cpu::FALCONET_ISA {

struct Sum {
  static constexpr float identity = 0;
  static Vector combine(Vector a, Vector b) { return hn::Add(a, b); }
  static Vector reduce_lanes(Vector value) { return hn::SumOfLanes(tag, value); }
};

HWY_INLINE Vector unless_any_nan(Vector checked, Vector result) {
  return hn::AllFalse(tag, hn::IsNaN(checked)) ? result : hn::NaN(tag);
}

struct Maximum {
  static constexpr float identity = -infinity;
  static Vector combine(Vector a, Vector b) { return larger(a, b); }
  static Vector reduce_lanes(Vector value) {
    return unless_any_nan(value, hn::MaxOfLanes(tag, value));
  }
};

struct Minimum {
  static constexpr float identity = infinity;
  static Vector combine(Vector a, Vector b) { return smaller(a, b); }
  static Vector reduce_lanes(Vector value) {
    return unless_any_nan(value, hn::MinOfLanes(tag, value));
  }
};

/// Replaces the lanes that `access` does not read with the reduction's identity.
template <typename Reducer>
HWY_INLINE Vector real_lanes(AllLanes<L> /*access*/, Vector value) {
  return value;
}

template <typename Reducer>
HWY_INLINE Vector real_lanes(FirstLanes<L> access, Vector value) {
  const auto real = hn::FirstN(tag, static_cast<std::size_t>(access.count));
  return hn::IfThenElse(real, value, L::splat(Reducer::identity));
}

/// Reduces `term(position, access)` over an array, and broadcasts the result.
template <typename Reducer, typename Term>
HWY_INLINE Vector reduce(Index length, Term term) {
  constexpr int chains = 4;  // Independent accumulators hide the latency of `combine`.
  const Vector identity = L::splat(Reducer::identity);
  Vector total = identity;
  Index position = 0;
  if (length >= chains * lanes) {
    Vector partial[chains] = {identity, identity, identity, identity};
    for (; position + chains * lanes <= length; position += chains * lanes) {
      FALCONET_UNROLL
      for (int i = 0; i < chains; ++i) {
        partial[i] = Reducer::combine(partial[i], term(position + i * lanes, AllLanes<L>{}));
      }
    }
    total = Reducer::combine(Reducer::combine(partial[0], partial[1]),
                             Reducer::combine(partial[2], partial[3]));
  }
  for_each_vector<L>(length - position, [&](Index offset, auto access) FALCONET_INLINE {
    total = Reducer::combine(total, real_lanes<Reducer>(access, term(position + offset, access)));
  });
  return Reducer::reduce_lanes(total);
}

template <typename Reducer>
HWY_INLINE Vector reduce_values(const float* values, Index length) {
  return reduce<Reducer>(
      length, [&](Index i, auto access) FALCONET_INLINE { return access.load(values + i); });
}

/// Makes a kernel of a loop that takes its job by value.
template <void (*Loop)(BlockJob)>
void with_copy(const BlockJob& job) {
  Loop(job);
}

}  // namespace falconet::cpu::FALCONET_ISA
