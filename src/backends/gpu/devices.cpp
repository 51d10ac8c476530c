#include "backends/gpu/devices.h"

#include <algorithm>
#include <array>
#include <map>
#include <mutex>

#include "backends/gpu/backend.h"
#include "backends/gpu/disk_cache.h"
#include "backends/gpu/opencl/driver.h"
#include "backends/gpu/vulkan/driver.h"
#include "core/fail.h"
#include "core/platform/process.h"

namespace falconet::gpu {
namespace {

constexpr bool has_opencl = FALCONET_OPENCL;
constexpr bool has_vulkan = FALCONET_VULKAN;

// Starting an API's drivers can take seconds, so only those that are asked for are started.
std::vector<Adapter> adapters_of(std::string_view api) {
  std::vector<Adapter> adapters;
  if constexpr (has_opencl) {
    if (api == "opencl") adapters = opencl::find_adapters();
  }
  if constexpr (has_vulkan) {
    if (api == "vulkan") adapters = vulkan::find_adapters();
  }
  std::stable_sort(adapters.begin(), adapters.end(),
                   [](const Adapter& a, const Adapter& b) { return a.kind < b.kind; });
  return adapters;
}

std::string plain_name(std::string_view name) {
  return std::string(name.ends_with(":0") ? name.substr(0, name.size() - 2) : name);
}

}  // namespace

std::vector<std::string> device_names() {
  std::vector<std::string> names;
  for (const std::string_view api : {"opencl", "vulkan"}) {
    const std::size_t count = adapters_of(api).size();
    for (std::size_t number = 0; number < count; ++number) {
      names.push_back(plain_name(message("{}:{}", api, number)));
    }
  }
  return names;
}

DriverPtr open_driver(std::string_view name) {
  static std::mutex mutex;
  static std::map<std::string, std::weak_ptr<const Driver>> open;
  const std::scoped_lock lock(mutex);
  const std::string_view api = name.substr(0, name.find(':'));
  for (std::size_t number = 0; const Adapter& adapter : adapters_of(api)) {
    const std::string full_name = message("{}:{}", api, number++);
    if (name != full_name && name != plain_name(full_name)) continue;
    DriverPtr driver = open[full_name].lock();
    if (!driver) open[full_name] = driver = adapter.open();
    return driver;
  }
  return nullptr;
}

std::shared_ptr<const Backend> open_device([[maybe_unused]] std::string_view name,
                                           [[maybe_unused]] DeviceOptions options) {
  if constexpr (has_opencl || has_vulkan) {
    if (const DriverPtr driver = open_driver(name)) {
      if (options.cache_directory.empty()) options.cache_directory = usual_cache_folder();
      const std::string phone = platform::environment("FALCONET_GPU_LIMITS");
      const Traits& traits = driver->traits();
      return make_backend(plain_name(name), driver,
                          phone.empty() ? traits : limited_like(phone, traits), options);
    }
  }
  return nullptr;
}

}  // namespace falconet::gpu
