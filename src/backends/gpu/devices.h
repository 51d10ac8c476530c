// Finding GPUs by name: "opencl", "opencl:1", "vulkan" and so on.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "backends/backend.h"
#include "backends/gpu/driver.h"

namespace falconet::gpu {

/// For each API, real GPUs come before drivers that run on the CPU.
std::vector<std::string> device_names();

/// Null if there is no such device. All who have one device open share its driver.
DriverPtr open_driver(std::string_view name);

/// Null if there is no such device.
std::shared_ptr<const Backend> open_device(std::string_view name, DeviceOptions options);

}  // namespace falconet::gpu
