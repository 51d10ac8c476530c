// The GPU back end, over the driver of either API.
#pragma once

#include <memory>
#include <string>

#include "backends/backend.h"
#include "backends/gpu/driver.h"

namespace falconet::gpu {

/// `traits` are the driver's, or narrower ones. Without a cache folder, nothing goes to the disk.
std::shared_ptr<const Backend> make_backend(std::string name, DriverPtr driver, Traits traits,
                                            const DeviceOptions& options);

}  // namespace falconet::gpu
