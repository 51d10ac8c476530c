#include "backends/gpu/opencl/api.h"

#include <array>
#include <cstdlib>
#include <optional>

#include "backends/gpu/loading.h"
#include "core/platform/library.h"

namespace falconet::gpu::opencl {
namespace {

// The desktop loader first: a bare libOpenCL.so there may be another that sees fewer platforms.
constexpr std::array library_names = {
    "libOpenCL.so.1",
    "libOpenCL.so",
#ifdef __ANDROID__
    // An app may load only those that java/android/AndroidManifest.xml names.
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
#endif
};

// Puts an environment variable's text back as it was. It writes in place, because `setenv` is not
// safe beside other threads.
class VariableKeeper {
 public:
  explicit VariableKeeper(const char* name)
      : place_(std::getenv(name)), text_(place_ != nullptr ? place_ : "") {}
  VariableKeeper(const VariableKeeper&) = delete;
  VariableKeeper& operator=(const VariableKeeper&) = delete;
  ~VariableKeeper() {
    if (place_ != nullptr && text_ != place_) text_.copy(place_, text_.size());
  }

 private:
  char* place_;
  std::string text_;
};

std::optional<Api> open_api() {
  // The Khronos loader splits these lists where they lie in the environment, which leaves only
  // their first entries. A child process would then number other devices than its parent.
  const VariableKeeper drivers("OCL_ICD_FILENAMES");
  const VariableKeeper layers("OPENCL_LAYERS");

  const platform::Library library(library_names);
  // Google's libraries must be switched on, and hand out the functions themselves.
  if (auto* enable = library.find<void()>("enableOpenCL")) enable();
  auto* hand_out = library.find<void*(const char*)>("loadOpenCLPointer");
  const std::optional<Api> api = with_functions(Api(), [&](const char* name) {
    return hand_out != nullptr ? hand_out(name) : library.find<void>(name);
  });
  // The loader reads the lists in its first call.
  if (cl_uint count = 0; api) api->clGetPlatformIDs(0, nullptr, &count);
  return api;
}

}  // namespace

const Api* load_api() {
  static const std::optional<Api> api = open_api();
  return api ? &*api : nullptr;
}

void check(cl_int status, std::string_view doing) {
  if (status == CL_SUCCESS) return;
  const bool lacks_memory = status == CL_MEM_OBJECT_ALLOCATION_FAILURE ||
                            status == CL_OUT_OF_HOST_MEMORY || status == CL_INVALID_BUFFER_SIZE;
  fail_in_driver("OpenCL", doing, status, lacks_memory);
}

}  // namespace falconet::gpu::opencl
