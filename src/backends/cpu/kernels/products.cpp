#include "backends/cpu/kernels/products.h"

#include "backends/cpu/kernels/native_lanes.h"
#include "backends/cpu/kernels/portable_lanes.h"

namespace falconet::cpu::FALCONET_ISA {

#ifdef FALCONET_LANES
using Lanes = NativeLanes;
#else
// Highway's own portable target may be a single lane. The compiler's vectors do better.
using Lanes = PortableLanes<4, 16>;
#endif

extern constinit const ProductKernels product_kernels = product_kernels_over<Lanes>();

}  // namespace falconet::cpu::FALCONET_ISA
