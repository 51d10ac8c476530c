#include "backends/sixteen_lanes.h"

#include "backends/cpu/kernels/portable_lanes.h"
#include "backends/cpu/kernels/products.h"

namespace falconet::testing {

constinit const cpu::ProductKernels sixteen_lane_products =
    cpu::product_kernels_over<cpu::PortableLanes<16, 32>>();

}  // namespace falconet::testing
