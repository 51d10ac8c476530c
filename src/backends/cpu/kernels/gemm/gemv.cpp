// GEMV with a matrix that is not packed, since packing it would cost more than multiplying by it.
#include "backends/cpu/kernels/entry.h"
#include "backends/cpu/kernels/gemm/epilogue.h"
#include "backends/cpu/kernels/simd/float_lanes.h"

namespace falconet::cpu::FALCONET_ISA {

template <typename L>
class Gemv {
 public:
  static void row_major(const GemvJob& job) {
    Index column = 0;
    unroll<3>([&](auto halvings) FALCONET_INLINE {
      constexpr int vectors = 4 >> halvings;
      for (; column + vectors * L::count <= job.columns; column += vectors * L::count) {
        sum_columns<vectors>(job, column, AllLanes<L>{});
      }
    });
    if (column < job.columns) sum_columns<1>(job, column, FirstLanes<L>{job.columns - column});
  }

  static void transposed(const GemvJob& job) {
    for_each_vector<L>(job.columns, [&](Index first, auto access) FALCONET_INLINE {
      float dots[L::count] = {};
      for (Index lane = 0; lane < L::count && first + lane < job.columns; ++lane) {
        dots[lane] =
            dot(job.vector, job.matrix.data + (first + lane) * job.matrix.stride, job.depth);
      }
      Vector sum[] = {L::add(L::load(dots), access.load(job.epilogue.bias + first))};
      apply_epilogue<L>(job.epilogue, 0, first, access, sum);
    });
  }

 private:
  using Vector = typename L::Vector;

  template <int Vectors, typename Access>
  static void sum_columns(const GemvJob& job, Index column, Access access) {
    Vector sums[Vectors][1];
    FALCONET_UNROLL
    for (int v = 0; v < Vectors; ++v)
      sums[v][0] = access.load(job.epilogue.bias + column + v * L::count);
    const float* row = job.matrix.data + column;
    for (Index k = 0; k < job.depth; ++k, row += job.matrix.stride) {
      const Vector factor = L::splat(job.vector[k]);
      FALCONET_UNROLL
      for (int v = 0; v < Vectors; ++v) {
        sums[v][0] = L::multiply_add(factor, access.load(row + v * L::count), sums[v][0]);
      }
    }
    FALCONET_UNROLL
    for (int v = 0; v < Vectors; ++v) {
      apply_epilogue<L>(job.epilogue, 0, column + v * L::count, access, sums[v]);
    }
  }

  FALCONET_INLINE static float dot(const float* a, const float* b, Index length) {
    Vector sum = L::splat(0);
    for_each_vector<L>(length, [&](Index k, auto access) FALCONET_INLINE {
      sum = L::multiply_add(access.load(a + k), access.load(b + k), sum);
    });
    return L::sum_of_lanes(sum);
  }
};

extern constinit const KernelTable gemv_kernels = {
    entry<kernel::gemv, Gemv<FloatLanes>::row_major>(),
    entry<kernel::gemv_transposed, Gemv<FloatLanes>::transposed>(),
};

}  // namespace falconet::cpu::FALCONET_ISA
