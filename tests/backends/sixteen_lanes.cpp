#include "backends/sixteen_lanes.h"

#include "backends/cpu/kernels/integers/portable.h"
#include "backends/cpu/kernels/integers/table.h"
#include "backends/cpu/kernels/portable_lanes.h"
#include "backends/cpu/kernels/products.h"

namespace falconet::testing {

constinit const cpu::ProductKernels sixteen_lane_products =
    cpu::product_kernels_over<cpu::PortableLanes<16, 32>>();

constinit const cpu::IntegerKernels sixteen_lane_integers =
    cpu::integer_kernels_over<cpu::PortableMultiplier<16, 32, cpu::Byte, std::int8_t>>();

}  // namespace falconet::testing
