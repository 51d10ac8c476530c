// The entry of the integer GEMM kernel.
#include "backends/cpu/kernels/integers/integer_gemm.h"

#include "backends/cpu/kernels/entry.h"

namespace falconet::cpu::FALCONET_ISA {

extern constinit const KernelTable integer_gemm_kernels = {
    entry<kernel::integer_gemm, IntegerGemm::run, integer_gemm_format>(),
};

}  // namespace falconet::cpu::FALCONET_ISA
