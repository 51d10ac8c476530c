// The Vulkan driver.
#pragma once

#include <vector>

#include "backends/gpu/driver.h"

namespace falconet::gpu::vulkan {

/// The devices that have Vulkan 1.1 and can compute.
std::vector<Adapter> find_adapters();

struct Api;

/// Through these functions, which must outlive the drivers.
std::vector<Adapter> find_adapters(const Api& api);

}  // namespace falconet::gpu::vulkan
