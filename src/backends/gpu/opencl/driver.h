// The OpenCL driver.
#pragma once

#include <vector>

#include "backends/gpu/driver.h"

namespace falconet::gpu::opencl {

/// The devices of every platform.
std::vector<Adapter> find_adapters();

struct Api;

/// Through these functions, which must outlive the drivers.
std::vector<Adapter> find_adapters(const Api& api);

}  // namespace falconet::gpu::opencl
