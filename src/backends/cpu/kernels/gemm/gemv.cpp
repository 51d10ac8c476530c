// GEMV with a matrix that is not packed, since packing it would cost more than multiplying by it.
#include "backends/cpu/kernels/entry.h"
#include "backends/cpu/kernels/gemm/epilogue.h"
#include "backends/cpu/kernels/simd/float_lanes.h"

namespace falconet::cpu::FALCONET_ISA {

template <typename L>
class Gemv {
 public:
  // A wide matrix is taken a slice of its rows at a time, since the hardware prefetches along rows.
  static void row_major(const GemvJob& job) {
    constexpr Index most_columns = 1024;
    constexpr Index slice_rows = 8;
    for (Index first = 0; first < job.columns; first += most_columns) {
      const Index end = job.columns - first < most_columns ? job.columns : first + most_columns;
      const Index rows = end - first > 8 * L::count ? slice_rows : job.depth;
      float sums[most_columns];
      for (Index top = 0; top < job.depth; top += rows) {
        const Range slice{top, job.depth - top < rows ? job.depth : top + rows};
        Index column = first;
        unroll<3>([&](auto halvings) FALCONET_INLINE {
          constexpr int vectors = 4 >> halvings;
          for (; column + vectors * L::count <= end; column += vectors * L::count) {
            sum_columns<vectors>(job, slice, column, AllLanes<L>{}, sums + (column - first));
          }
        });
        if (column < end)
          sum_columns<1>(job, slice, column, FirstLanes<L>{end - column}, sums + (column - first));
      }
    }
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

  // The sums wait in `kept` from one slice to the next.
  template <int Vectors, typename Access>
  FALCONET_INLINE static void sum_columns(const GemvJob& job, Range slice, Index column,
                                          Access access, float* kept) {
    Vector sums[Vectors][1];
    FALCONET_UNROLL
    for (int v = 0; v < Vectors; ++v)
      sums[v][0] =
          access.load((slice.begin == 0 ? job.epilogue.bias + column : kept) + v * L::count);
    const float* row = job.matrix.data + slice.begin * job.matrix.stride + column;
    for (Index k = slice.begin; k < slice.end; ++k, row += job.matrix.stride) {
      const Vector factor = L::splat(job.vector[k]);
      FALCONET_UNROLL
      for (int v = 0; v < Vectors; ++v) {
        sums[v][0] = L::multiply_add(factor, access.load(row + v * L::count), sums[v][0]);
      }
    }
    FALCONET_UNROLL
    for (int v = 0; v < Vectors; ++v) {
      if (slice.end < job.depth) {
        L::store(sums[v][0], kept + v * L::count);
      } else {
        apply_epilogue<L>(job.epilogue, 0, column + v * L::count, access, sums[v]);
      }
    }
  }

  FALCONET_INLINE static float dot(const float* a, const float* b, Index length) {
    Vector chains[4] = {L::splat(0), L::splat(0), L::splat(0),
                        L::splat(0)};  // They hide the latency.
    Index done = 0;
    for (; done + 4 * L::count <= length; done += 4 * L::count) {
      FALCONET_UNROLL
      for (int i = 0; i < 4; ++i) {
        chains[i] = L::multiply_add(L::load(a + done + i * L::count),
                                    L::load(b + done + i * L::count), chains[i]);
      }
    }
    Vector sum = L::add(L::add(chains[0], chains[1]), L::add(chains[2], chains[3]));
    for_each_vector<L>(length - done, [&](Index k, auto access) FALCONET_INLINE {
      sum = L::multiply_add(access.load(a + done + k), access.load(b + done + k), sum);
    });
    return L::sum_of_lanes(sum);
  }
};

extern constinit const KernelTable gemv_kernels = {
    entry<kernel::gemv, Gemv<FloatLanes>::row_major>(),
    entry<kernel::gemv_transposed, Gemv<FloatLanes>::transposed>(),
};

}  // namespace falconet::cpu::FALCONET_ISA
