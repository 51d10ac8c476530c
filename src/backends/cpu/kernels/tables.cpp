#include "backends/cpu/kernels/tables.h"

#include "backends/cpu/kernels/integers/kernels.h"
#include "core/platform/fork.h"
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
#if defined(__aarch64__)
  std::vector<Kernels> tables = {
      {"neon", neon::product_kernels, neon::vector_kernels, &neon::integer_kernels}};
#else
  std::vector<Kernels> tables = {{"portable", portable::product_kernels, portable::vector_kernels,
                                  &portable::integer_kernels}};
#endif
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
  if (has.neon_dot) extend("neon_dot", neon_dot::integer_kernels);
  if (has.neon_fp16) tables.back().fp16 = &neon_fp16::half_gemm;
  if (has.neon_i8mm) extend("neon_i8mm", neon_i8mm::integer_kernels);
  if (has.neon_bf16) tables.back().bf16 = &neon_bf16::half_gemm;
#endif
  return tables;
}

#if defined(__aarch64__)

namespace {

template <typename Finish>
void split_loads(void (*gemm)(const GemmJob&, const Finish&), GemmJob job, const Finish& finish) {
  job.splits_loads = true;
  gemm(job, finish);
}

// It stops multiplying for every load, and panels of two vectors need the fewest.
void tune_for_cortex_a53(Kernels& kernels) {
  GemmTiles& tiles = kernels.products.gemm.format.tiles;
  tiles = {tiles[0], tiles[1]};
}

void tune_for_cortex_a55(Kernels& kernels) {
  const platform::ForkDelay delay;
  static const GemmKernel halves = {neon_fp16::half_gemm.format,
                                    [](const GemmJob& job, const Finish& finish) {
                                      split_loads(neon_fp16::half_gemm.run, job, finish);
                                    }};
  static const IntegerKernels integers = [] {
    IntegerKernels tuned = neon_dot::integer_kernels;
    tuned.gemm = [](const GemmJob& job, const IntegerFinish& finish) {
      split_loads(neon_dot::integer_kernels.gemm, job, finish);
    };
    return tuned;
  }();
  kernels.products.gemm.run = [](const GemmJob& job, const Finish& finish) {
    split_loads(neon::product_kernels.gemm.run, job, finish);
  };
  kernels.integers = &integers;
  if (kernels.fp16 != nullptr) kernels.fp16 = &halves;
}

}  // namespace

#endif

Kernels for_in_order_cores(Kernels kernels) {
#if defined(__aarch64__)
  // The instruction set tells the generations apart. From the A510 on, whole vectors load freely.
  if (kernels.isa == "neon") tune_for_cortex_a53(kernels);
  if (kernels.isa == "neon_dot") tune_for_cortex_a55(kernels);
#endif
  return kernels;
}

}  // namespace falconet::cpu
