// Sifting by rank and by overlap. Most candidates fail, so a whole vector is tested at once.
#include <limits>

#include "backends/cpu/kernels/entry.h"
#include "backends/cpu/kernels/select/kernels.h"
#include "backends/cpu/kernels/simd/element_loops.h"
#include "backends/cpu/kernels/simd/vector_math.h"

namespace falconet::cpu::FALCONET_ISA {
namespace {

// Keys rise as the values do. Zeros of either sign are equal, and NaN is last.
template <typename Key, typename T>
FALCONET_INLINE inline Key order_key(T value) {
  constexpr Key sign = Key{1} << (8 * sizeof(Key) - 1);
  if constexpr (std::is_integral_v<T>) {
    return static_cast<Key>(value) ^ sign;
  } else {
    const Key magnitude = __builtin_bit_cast(Key, value) & ~sign;
    const Key key = value < 0 ? sign - magnitude : sign + magnitude;
    return is_nan(value) ? ~Key{0} : key;
  }
}

template <typename T>
Index sift(const SiftJob& job) {
  using Key = std::conditional_t<sizeof(T) == 8, std::uint64_t, std::uint32_t>;
  constexpr Index group = 16;
  const Key flip = job.descending ? ~Key{0} : 0;
  const auto bound = static_cast<Key>(job.bound);
  const Index count = job.indices.size();
  Ranked* next = job.list;
  for (Index first = 0; first < count; first += group) {
    const auto key_at = [&, elements = job.elements](Index i) FALCONET_INLINE {
      return order_key<Key>(get<T>(elements, first + i)) ^ flip;
    };
    if (first + group <= count) {
      Key found = 0;
#pragma omp simd reduction(| : found)
      for (Index i = 0; i < group; ++i) found |= key_at(i) <= bound ? 1U : 0U;
      if (found == 0) continue;
    }
    for (Index i = 0; i < group && first + i < count; ++i) {
      *next = {key_at(i), job.indices.begin + first + i};
      next += next->key <= bound ? 1 : 0;
    }
  }
  return next - job.list;
}

bool overlaps(const OverlapJob& job) {
  const Vector zero = hn::Zero(tag);
  const auto own = [&](std::size_t field) FALCONET_INLINE { return L::splat(job.box[field]); };
  for (Index first = 0; first < job.count; first += lanes) {
    const Index count = HWY_MIN(job.count - first, lanes);
    const auto other = [&](Index field) FALCONET_INLINE {
      const float* source = job.others.data + field * job.others.stride + first;
      return count == lanes ? L::load(source) : L::load_first(source, count);
    };
    const Vector height = hn::Sub(L::at_most(own(2), other(2)), L::at_least(own(0), other(0)));
    const Vector width = hn::Sub(L::at_most(own(3), other(3)), L::at_least(own(1), other(1)));
    const Vector common = hn::Mul(height, width);
    const Vector overlap =
        hn::IfThenZeroElse(hn::Or(hn::Le(height, zero), hn::Le(width, zero)),
                           hn::Div(common, hn::Sub(hn::Add(own(4), other(4)), common)));
    const auto hides = hn::Lt(L::splat(job.most_overlap), overlap);
    if (!hn::AllFalse(tag, hn::And(hides, hn::FirstN(tag, static_cast<std::size_t>(count))))) {
      return true;
    }
  }
  return false;
}

}  // namespace

extern constinit const KernelTable selection_kernels = {
    entry<kernel::sift, sift<float>>({.from = DType::f32}),
    entry<kernel::sift, sift<double>>({.from = DType::f64}),
    entry<kernel::sift, sift<std::int32_t>>({.from = DType::i32}),
    entry<kernel::sift, sift<std::int64_t>>({.from = DType::i64}),
    entry<kernel::overlaps, overlaps>(),
};

}  // namespace falconet::cpu::FALCONET_ISA
