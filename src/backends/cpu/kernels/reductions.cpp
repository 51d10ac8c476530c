// Sums and extremes.
#include "backends/cpu/kernels/folds.h"
#include "backends/cpu/kernels/vectors.h"

namespace falconet::cpu::FALCONET_ISA {
namespace {

HWY_INLINE Vector unless_any_nan(Vector checked, Vector result) {
  return hn::AllFalse(tag, hn::IsNaN(checked)) ? result : hn::NaN(tag);
}

struct Maximum {
  static constexpr float identity = -infinity;
  static Vector combine(Vector a, Vector b) { return larger(a, b); }
  static Vector spread(Vector value) { return unless_any_nan(value, hn::MaxOfLanes(tag, value)); }
};

struct Minimum {
  static constexpr float identity = infinity;
  static Vector combine(Vector a, Vector b) { return smaller(a, b); }
  static Vector spread(Vector value) { return unless_any_nan(value, hn::MinOfLanes(tag, value)); }
};

template <typename Kind>
void reduce_across(const BlockJob job) {
  for (Index row = 0; row < job.block.rows; ++row) {
    float& result = job.output.data[row * job.output.stride];
    const Vector total =
        fold_values<Kind>(job.input.data + row * job.input.stride, job.block.columns);
    result = hn::GetLane(Kind::combine(L::splat(result), total));
  }
}

// A few rows at a time: few enough for the prefetcher to follow, and each column's partial result
// is a chain of its own.
template <typename Kind>
void reduce_down(const BlockJob job) {
  constexpr Index band = 16;
  for (Index top = 0; top < job.block.rows; top += band) {
    const Index bottom = HWY_MIN(top + band, job.block.rows);
    for_each_vector<L>(job.block.columns, [&](Index column, auto access) FALCONET_INLINE {
      Vector total = access.load(job.input.data + top * job.input.stride + column);
      for (Index row = top + 1; row < bottom; ++row) {
        total = Kind::combine(total, access.load(job.input.data + row * job.input.stride + column));
      }
      float* result = job.output.data + column;
      access.store(Kind::combine(access.load(result), total), result);
    });
  }
}

}  // namespace

void sum_across(const BlockJob& job) {
  reduce_across<Sum>(job);
}

void sum_down(const BlockJob& job) {
  reduce_down<Sum>(job);
}

void minimum_across(const BlockJob& job) {
  reduce_across<Minimum>(job);
}

void minimum_down(const BlockJob& job) {
  reduce_down<Minimum>(job);
}

void maximum_across(const BlockJob& job) {
  reduce_across<Maximum>(job);
}

void maximum_down(const BlockJob& job) {
  reduce_down<Maximum>(job);
}

}  // namespace falconet::cpu::FALCONET_ISA
