// Sums, products, minima and maxima of float32, along rows or columns.
#include "backends/cpu/kernels/entry.h"
#include "backends/cpu/kernels/reduce/kernels.h"
#include "backends/cpu/kernels/reduce/reducers.h"

namespace falconet::cpu::FALCONET_ISA {
namespace {

struct Product {
  static constexpr float identity = 1;
  static Vector combine(Vector a, Vector b) { return hn::Mul(a, b); }
  static Vector reduce_lanes(Vector value) {
    float factors[lanes];
    L::store(value, factors);
    for (Index lane = 1; lane < lanes; ++lane) factors[0] *= factors[lane];
    return L::splat(factors[0]);
  }
};

template <typename Reducer>
void reduce_rows(const ReduceJob job) {
  const auto* input = reinterpret_cast<const float*>(job.input.data);
  auto* result = reinterpret_cast<float*>(job.output);
  for (Index row = 0; row < job.block.rows; ++row, result += job.output_stride) {
    const Vector total = reduce_values<Reducer>(input + row * job.input.stride, job.block.columns);
    *result = hn::GetLane(job.is_first ? total : Reducer::combine(L::splat(*result), total));
  }
}

// Takes few enough rows at a time for the hardware prefetcher to follow them all.
template <typename Reducer>
void reduce_columns(const ReduceJob job) {
  constexpr Index group_rows = 16;
  const auto* input = reinterpret_cast<const float*>(job.input.data);
  for (Index top = 0; top < job.block.rows; top += group_rows) {
    const Index bottom = HWY_MIN(top + group_rows, job.block.rows);
    const bool starts = job.is_first && top == 0;
    for_each_vector<L>(job.block.columns, [&](Index column, auto access) FALCONET_INLINE {
      Vector total = access.load(input + top * job.input.stride + column);
      for (Index row = top + 1; row < bottom; ++row) {
        total = Reducer::combine(total, access.load(input + row * job.input.stride + column));
      }
      float* result = reinterpret_cast<float*>(job.output) + column;
      access.store(
          Reducer::combine(starts ? L::splat(Reducer::identity) : access.load(result), total),
          result);
    });
  }
}

template <typename Reducer>
void reduce_floats_by(const ReduceJob& job) {
  job.by_columns ? reduce_columns<Reducer>(job) : reduce_rows<Reducer>(job);
}

void reduce_floats(const ReduceJob& job) {
  switch (job.op) {
    case Op::add: return reduce_floats_by<Sum>(job);
    case Op::multiply: return reduce_floats_by<Product>(job);
    case Op::minimum: return reduce_floats_by<Minimum>(job);
    default: return reduce_floats_by<Maximum>(job);
  }
}

}  // namespace

extern constinit const KernelTable reductions_kernels = {
    entry<kernel::reduce, reduce_floats>({.from = DType::f32}),
};

}  // namespace falconet::cpu::FALCONET_ISA
