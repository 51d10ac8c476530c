// The integer GEMM kernel as it suits a Cortex-A55.
#include "backends/cpu/kernels/arm/tunings.h"
#include "backends/cpu/kernels/entry.h"
#include "backends/cpu/kernels/integers/integer_gemm.h"

namespace falconet::cpu::FALCONET_ISA {

extern constinit const KernelTable cortex_a55_gemm_kernels = {
    tuned_for(cortex_a55,
              entry<kernel::integer_gemm, with_split_loads<IntegerGemm>, integer_gemm_format>()),
};

}  // namespace falconet::cpu::FALCONET_ISA
