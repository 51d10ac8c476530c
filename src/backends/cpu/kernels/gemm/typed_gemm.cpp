// Matrix products and determinants in float64 and wide integers. They are rare and small, so
// nothing is packed.
#include "backends/cpu/kernels/entry.h"
#include "backends/cpu/kernels/gemm/typed_kernels.h"
#include "backends/cpu/kernels/simd/element_loops.h"

namespace falconet::cpu::FALCONET_ISA {
namespace {

// `Lanes` is a vector of `T`, or `T` itself.
template <typename T, typename Lanes, int Rows, int Vectors>
void multiply_typed_tile(const TypedGemmJob job, Index row, Index column) {
  constexpr Index width = Index{sizeof(Lanes)} / Index{sizeof(T)};
  const auto load = [&](const std::byte* elements, Index first, int v) FALCONET_INLINE {
    return get<Lanes>(elements + (first + column + v * width) * Index{sizeof(T)}, 0);
  };
  Lanes sums[Rows][Vectors];
  FALCONET_UNROLL
  for (int i = 0; i < Rows * Vectors; ++i)
    sums[i / Vectors][i % Vectors] = load(job.bias, 0, i % Vectors);
  for (Index k = 0; k < job.depth; ++k) {
    FALCONET_UNROLL
    for (int i = 0; i < Rows * Vectors; ++i) {
      const T factor = get<T>(job.left.data, (row + i / Vectors) * job.left.stride + k);
      sums[i / Vectors][i % Vectors] +=
          factor * load(job.right.data, k * job.right.stride, i % Vectors);
    }
  }
  FALCONET_UNROLL
  for (int i = 0; i < Rows * Vectors; ++i) {
    const Index place = (row + i / Vectors) * job.output.stride + column + i % Vectors * width;
    put(job.output.data + place * Index{sizeof(T)}, 0, sums[i / Vectors][i % Vectors]);
  }
}

template <typename T, typename Lanes, int Vectors>
void multiply_typed_columns(const TypedGemmJob& job, Index column) {
  constexpr int tile_rows = 4;
  Index row = 0;
  for (; row + tile_rows <= job.block.rows; row += tile_rows) {
    multiply_typed_tile<T, Lanes, tile_rows, Vectors>(job, row, column);
  }
  for (; row < job.block.rows; ++row) multiply_typed_tile<T, Lanes, 1, Vectors>(job, row, column);
}

template <typename T>
void typed_gemm(const TypedGemmJob& job) {
  // NOLINTNEXTLINE(modernize-use-using): GCC drops the attribute from an alias of a dependent type.
  typedef T Lanes __attribute__((vector_size(FALCONET_LANES * sizeof(float))));
  constexpr Index tile_columns = 2 * Index{sizeof(Lanes)} / Index{sizeof(T)};
  Index column = 0;
  for (; column + tile_columns <= job.block.columns; column += tile_columns) {
    multiply_typed_columns<T, Lanes, 2>(job, column);
  }
  for (; column < job.block.columns; ++column) multiply_typed_columns<T, T, 1>(job, column);
}

// Gaussian elimination with partial pivoting.
double determinant(double* matrix, Index size) {
  double product = 1;
  for (Index done = 0; done < size; ++done) {
    const Index rest = size - done;
    double* const top = matrix + done * (size + 1);
    double* pivot = top;
    for (Index row = 1; row < rest; ++row) {
      if (__builtin_fabs(top[row * size]) > __builtin_fabs(*pivot)) pivot = top + row * size;
    }
    if (*pivot == 0) return 0;
    product *= pivot == top ? *pivot : -*pivot;
    for_each_element(pivot == top ? 0 : rest,
                     [&](Index i) FALCONET_INLINE { top[i] = std::exchange(pivot[i], top[i]); });
    for (Index row = 1; row < rest; ++row) {
      double* const line = top + row * size;
      const double ratio = *line / *top;
      for_each_element(rest - 1,
                       [&](Index i) FALCONET_INLINE { line[i + 1] -= ratio * top[i + 1]; });
    }
  }
  return product;
}

}  // namespace

// Unsigned products have the same bits, and wrap.
extern constinit const KernelTable typed_gemm_kernels = {
    entry<kernel::typed_gemm, typed_gemm<double>>({.from = DType::f64}),
    entry<kernel::typed_gemm, typed_gemm<std::uint32_t>>({.from = DType::i32}),
    entry<kernel::typed_gemm, typed_gemm<std::uint64_t>>({.from = DType::i64}),
    entry<kernel::determinant, determinant>(),
};

}  // namespace falconet::cpu::FALCONET_ISA
