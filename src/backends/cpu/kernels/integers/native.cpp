// The integer kernels of the instruction set that this file is being compiled for.
#include "backends/cpu/kernels/integers/table.h"

#if defined(FALCONET_PORTABLE)
#include "backends/cpu/kernels/integers/portable.h"
#elif defined(__AVX512BW__)
#include "backends/cpu/kernels/integers/avx512.h"
#elif defined(__AVX2__)
#include "backends/cpu/kernels/integers/avx2.h"
#else
#include "backends/cpu/kernels/integers/neon.h"
#endif

namespace falconet::cpu::FALCONET_ISA {

#ifdef FALCONET_PORTABLE
using Multiplier = PortableMultiplier<4, 16, std::int16_t, std::int16_t>;
#endif

extern constinit const IntegerKernels integer_kernels = integer_kernels_over<Multiplier>();

}  // namespace falconet::cpu::FALCONET_ISA
