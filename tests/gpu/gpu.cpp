#include "gpu/gpu.h"

#include <map>

#include "backends/gpu/backend.h"
#include "backends/gpu/devices.h"
#include "core/fail.h"

namespace falconet::testing {

gpu::DriverPtr driver_of(const std::string& api) {
  static auto& open = *new std::map<std::string, gpu::DriverPtr>;
  if (!open[api]) open[api] = gpu::open_driver(api);
  if (!open[api]) fail(ErrorCode::device, "there is no {} device; scripts/setup installs one", api);
  return open[api];
}

gpu::Traits traits_like(const std::string& kind, const gpu::Driver& driver) {
  gpu::Traits traits = driver.traits();
  if (kind == "own") return traits;
  if (kind != "desktop") return limited_like(kind, traits);
  traits.family = gpu::Family::desktop;
  traits.units = 8;
  return traits;
}

Target gpu_target(const gpu::DriverPtr& driver, const gpu::Traits& traits,
                  const SessionNeeds& needs, const DeviceOptions& options) {
  return Target(gpu::make_backend("gpu", driver, traits, options)->for_session(needs));
}

}  // namespace falconet::testing
