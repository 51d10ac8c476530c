#include <array>

#include "backends/gpu/platform/driver_libraries.h"

namespace falconet::platform {

std::span<const char* const> opencl_library_names() {
  static constexpr std::array names{
      "libOpenCL.so.1",
      // An app may load only those that java/android/AndroidManifest.xml names.
      "libOpenCL.so",
      "libOpenCL-pixel.so",
      "libOpenCL-car.so",
      "libGLES_mali.so",
      "libmali.so",
      "libPVROCL.so",
      // A program in `adb shell` may load any, but does not search the vendor's folders.
      "/vendor/lib64/libOpenCL.so",
      "/vendor/lib64/libOpenCL-pixel.so",
      "/vendor/lib64/egl/libGLES_mali.so",
      "/vendor/lib64/libPVROCL.so",
  };
  return names;
}

std::span<const char* const> vulkan_library_names() {
  static constexpr std::array names{"libvulkan.so.1", "libvulkan.so"};
  return names;
}

}  // namespace falconet::platform
