#include <array>

#include "backends/gpu/platform/driver_libraries.h"

namespace falconet::platform {

// The versioned loader comes first: a bare libOpenCL.so may be another that sees fewer platforms.
std::span<const char* const> opencl_library_names() {
  static constexpr std::array names{"libOpenCL.so.1", "libOpenCL.so"};
  return names;
}

std::span<const char* const> vulkan_library_names() {
  static constexpr std::array names{"libvulkan.so.1", "libvulkan.so"};
  return names;
}

}  // namespace falconet::platform
