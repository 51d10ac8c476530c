// The entries of the elementwise kernels for quantized activations.
#include "backends/cpu/kernels/entry.h"
#include "backends/cpu/kernels/integers/elementwise.h"
#include "backends/cpu/kernels/integers/microkernel.h"

namespace falconet::cpu::FALCONET_ISA {

extern constinit const KernelTable integer_elementwise_kernels = {
    entry<kernel::quantize, IntegerElementwise<Microkernel>::quantize>(),
    entry<kernel::look_up, IntegerElementwise<Microkernel>::look_up>(),
    entry<kernel::combine_bytes, IntegerElementwise<Microkernel>::combine>(),
};

}  // namespace falconet::cpu::FALCONET_ISA
