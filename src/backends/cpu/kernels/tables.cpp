#include "backends/cpu/kernels/tables.h"

#include "core/platform/processor.h"

namespace falconet::cpu {

// These are data, so no wider instruction runs before the processor has been asked.
#define FALCONET_DECLARE_KERNELS(isa)          \
  namespace isa {                              \
  extern const ProductKernels product_kernels; \
  extern const VectorKernels vector_kernels;   \
  }

FALCONET_DECLARE_KERNELS(portable)
FALCONET_DECLARE_KERNELS(avx2)
FALCONET_DECLARE_KERNELS(avx512)
FALCONET_DECLARE_KERNELS(neon)

std::vector<Kernels> runnable_kernels() {
  std::vector<Kernels> tables = {{"portable", portable::product_kernels, portable::vector_kernels}};
  [[maybe_unused]] const platform::ProcessorFeatures has = platform::processor_features();
#if defined(__x86_64__)
  if (has.avx2) tables.push_back({"avx2", avx2::product_kernels, avx2::vector_kernels});
  if (has.avx512) tables.push_back({"avx512", avx512::product_kernels, avx512::vector_kernels});
#elif defined(__aarch64__)
  if (has.neon) tables.push_back({"neon", neon::product_kernels, neon::vector_kernels});
#endif
  return tables;
}

}  // namespace falconet::cpu
