// Sums, minima and maxima along rows or columns.
#include "backends/cpu/kernels/entry.h"
#include "backends/cpu/kernels/reduce/kernels.h"
#include "backends/cpu/kernels/reduce/reducers.h"

namespace falconet::cpu::FALCONET_ISA {
namespace {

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

template <typename Reducer>
void reduce_rows(const BlockJob job) {
  for (Index row = 0; row < job.block.rows; ++row) {
    float& result = job.output.data[row * job.output.stride];
    const Vector total =
        reduce_values<Reducer>(job.input.data + row * job.input.stride, job.block.columns);
    result = hn::GetLane(Reducer::combine(L::splat(result), total));
  }
}

// Takes few enough rows at a time for the hardware prefetcher to follow them all.
template <typename Reducer>
void reduce_columns(const BlockJob job) {
  constexpr Index group_rows = 16;
  for (Index top = 0; top < job.block.rows; top += group_rows) {
    const Index bottom = HWY_MIN(top + group_rows, job.block.rows);
    for_each_vector<L>(job.block.columns, [&](Index column, auto access) FALCONET_INLINE {
      Vector total = access.load(job.input.data + top * job.input.stride + column);
      for (Index row = top + 1; row < bottom; ++row) {
        total =
            Reducer::combine(total, access.load(job.input.data + row * job.input.stride + column));
      }
      float* result = job.output.data + column;
      access.store(Reducer::combine(access.load(result), total), result);
    });
  }
}

}  // namespace

extern constinit const KernelTable reductions_kernels = {
    entry<kernel::reduce_rows, with_copy<reduce_rows<Sum>>>({.op = Op::add}),
    entry<kernel::reduce_columns, with_copy<reduce_columns<Sum>>>({.op = Op::add}),
    entry<kernel::reduce_rows, with_copy<reduce_rows<Minimum>>>({.op = Op::minimum}),
    entry<kernel::reduce_columns, with_copy<reduce_columns<Minimum>>>({.op = Op::minimum}),
    entry<kernel::reduce_rows, with_copy<reduce_rows<Maximum>>>({.op = Op::maximum}),
    entry<kernel::reduce_columns, with_copy<reduce_columns<Maximum>>>({.op = Op::maximum}),
};

}  // namespace falconet::cpu::FALCONET_ISA
