// The integer GEMM of the instruction set that is being compiled.
#pragma once

#include "backends/cpu/kernels/gemm/gemm.h"
#include "backends/cpu/kernels/integers/microkernel.h"
#include "backends/cpu/kernels/integers/requantizer.h"

namespace falconet::cpu::FALCONET_ISA {

using IntegerGemm = Gemm<Microkernel, Requantizer<Microkernel>>;

constexpr GemmFormat integer_gemm_format =
    gemm_format<Microkernel, IntegerElementwise<Microkernel>::pack_input>;

}  // namespace falconet::cpu::FALCONET_ISA
