#include "backends/cpu/kernels/tables.h"

#include "backends/cpu/kernels/integers/kernels.h"
#include "core/platform/processor.h"

namespace falconet::cpu {

// These are data, so no wider instruction runs before the processor has been asked. Not every
// instruction set has them all.
#define FALCONET_DECLARE_KERNELS(isa)          \
  namespace isa {                              \
  extern const ProductKernels product_kernels; \
  extern const VectorKernels vector_kernels;   \
  extern const IntegerKernels integer_kernels; \
  extern const GemmKernel half_gemm;           \
  }

FALCONET_DECLARE_KERNELS(portable)
FALCONET_DECLARE_KERNELS(avx2)
FALCONET_DECLARE_KERNELS(avx2_vnni)
FALCONET_DECLARE_KERNELS(avx512)
FALCONET_DECLARE_KERNELS(avx512_vnni)
FALCONET_DECLARE_KERNELS(avx512_bf16)
FALCONET_DECLARE_KERNELS(neon)
FALCONET_DECLARE_KERNELS(neon_fp16)
FALCONET_DECLARE_KERNELS(neon_bf16)
FALCONET_DECLARE_KERNELS(neon_dot)
FALCONET_DECLARE_KERNELS(neon_i8mm)

std::vector<Kernels> runnable_kernels() {
  std::vector<Kernels> tables = {{"portable", portable::product_kernels, portable::vector_kernels,
                                  &portable::integer_kernels}};
  [[maybe_unused]] const platform::ProcessorFeatures has = platform::processor_features();
  // An extension keeps the last table's float kernels.
  [[maybe_unused]] const auto extend = [&](std::string_view isa, const IntegerKernels& integers) {
    tables.push_back(tables.back());
    tables.back().isa = isa;
    tables.back().integers = &integers;
  };
#if defined(__x86_64__)
  if (has.avx2) {
    tables.push_back({"avx2", avx2::product_kernels, avx2::vector_kernels, &avx2::integer_kernels});
  }
  if (has.avx2_vnni) extend("avx2_vnni", avx2_vnni::integer_kernels);
  if (has.avx512) {
    tables.push_back(
        {"avx512", avx512::product_kernels, avx512::vector_kernels, &avx512::integer_kernels});
  }
  if (has.avx512_vnni) extend("avx512_vnni", avx512_vnni::integer_kernels);
  if (has.avx512_bf16) tables.back().bf16 = &avx512_bf16::half_gemm;
#elif defined(__aarch64__)
  tables.push_back({"neon", neon::product_kernels, neon::vector_kernels, &neon::integer_kernels});
  if (has.neon_dot) extend("neon_dot", neon_dot::integer_kernels);
  if (has.neon_fp16) tables.back().fp16 = &neon_fp16::half_gemm;
  if (has.neon_i8mm) extend("neon_i8mm", neon_i8mm::integer_kernels);
  if (has.neon_bf16) tables.back().bf16 = &neon_bf16::half_gemm;
#endif
  return tables;
}

}  // namespace falconet::cpu
