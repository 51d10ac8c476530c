#include "backends/gpu/opencl/api.h"

#include <optional>

#include "backends/gpu/loading.h"
#include "backends/gpu/platform/driver_libraries.h"
#include "core/platform/library.h"
#include "core/platform/process.h"

namespace falconet::gpu::opencl {
namespace {

std::optional<Api> open_api() {
  // The Khronos loader splits these lists where they lie in the environment, which leaves only
  // their first entries. A child process would then number other devices than its parent.
  const platform::ScopedEnvironmentBackup drivers("OCL_ICD_FILENAMES");
  const platform::ScopedEnvironmentBackup layers("OPENCL_LAYERS");

  const platform::Library library(platform::opencl_library_names());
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
