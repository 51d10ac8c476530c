// Combining the values of a run into one. A `Kind` of fold has the members of Sum.
#pragma once

#include "backends/cpu/kernels/vector_math.h"

namespace falconet::cpu::FALCONET_ISA {

struct Sum {
  static constexpr float identity = 0;
  static Vector combine(Vector a, Vector b) { return hn::Add(a, b); }
  static Vector spread(Vector value) { return hn::SumOfLanes(tag, value); }
};

/// The lanes that `access` reads. The others change no result.
template <typename Kind>
HWY_INLINE Vector real_lanes(AllLanes<L> /*access*/, Vector value) {
  return value;
}

template <typename Kind>
HWY_INLINE Vector real_lanes(FirstLanes<L> access, Vector value) {
  const auto real = hn::FirstN(tag, static_cast<std::size_t>(access.count));
  return hn::IfThenElse(real, value, L::splat(Kind::identity));
}

/// Combines `term(position, access)` over a run, and gives the result in every lane.
template <typename Kind, typename Term>
HWY_INLINE Vector fold(Index length, Term term) {
  constexpr int chains = 4;  // Independent, to hide the latency of `combine`.
  const Vector identity = L::splat(Kind::identity);
  Vector total = identity;
  Index position = 0;
  if (length >= chains * lanes) {
    Vector partial[chains] = {identity, identity, identity, identity};
    for (; position + chains * lanes <= length; position += chains * lanes) {
      FALCONET_UNROLL
      for (int i = 0; i < chains; ++i) {
        partial[i] = Kind::combine(partial[i], term(position + i * lanes, AllLanes<L>{}));
      }
    }
    total =
        Kind::combine(Kind::combine(partial[0], partial[1]), Kind::combine(partial[2], partial[3]));
  }
  for_each_vector<L>(length - position, [&](Index offset, auto access) FALCONET_INLINE {
    total = Kind::combine(total, real_lanes<Kind>(access, term(position + offset, access)));
  });
  return Kind::spread(total);
}

template <typename Kind>
HWY_INLINE Vector fold_values(const float* values, Index length) {
  return fold<Kind>(length,
                    [&](Index i, auto access) FALCONET_INLINE { return access.load(values + i); });
}

}  // namespace falconet::cpu::FALCONET_ISA
