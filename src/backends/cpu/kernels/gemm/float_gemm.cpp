// The float32 GEMM kernels, with the microkernel that broadcasts each input.
#include "backends/cpu/kernels/entry.h"
#include "backends/cpu/kernels/gemm/paired_gemm.h"
#include "backends/cpu/kernels/simd/float_lanes.h"

namespace falconet::cpu::FALCONET_ISA {

using Float32 = FloatMicrokernel<FloatLanes>;
using Paired = PairedMicrokernel<FloatLanes>;

extern constinit const KernelTable float_gemm_kernels = {
    entry<kernel::gemm<float>, Gemm<Float32, FloatEpilogue<FloatLanes>>::run,
          gemm_format<Float32>>(),
#if FALCONET_LANES == 16
    entry<kernel::gemm_f32_paired, Gemm<Paired, PairedEpilogue<FloatLanes>>::run,
          gemm_format<Paired>>(),
#endif
};

}  // namespace falconet::cpu::FALCONET_ISA
