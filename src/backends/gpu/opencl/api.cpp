#include "backends/gpu/opencl/api.h"

#include <array>
#include <optional>

#include "core/fail.h"
#include "core/platform/library.h"

namespace falconet::gpu::opencl {
namespace {

// The desktop loader first: a bare libOpenCL.so there may be another that sees fewer platforms.
constexpr std::array library_names = {
    "libOpenCL.so.1",
    "libOpenCL.so",
#ifdef __ANDROID__
    "libOpenCL-pixel.so",
    "libOpenCL-car.so",
    "libGLES_mali.so",
    "/vendor/lib64/libOpenCL.so",
    "/vendor/lib64/egl/libGLES_mali.so",
#endif
};

std::optional<Api> open_api() {
  const platform::Library library(library_names);
  // Google's libraries must be switched on, and hand out the functions themselves.
  if (auto* enable = library.find<void()>("enableOpenCL")) enable();
  auto* hand_out = library.find<void*(const char*)>("loadOpenCLPointer");
  bool is_whole = true;
  const auto load = [&]<typename Function>(Function*& function, const char* name) {
    function = hand_out != nullptr ? reinterpret_cast<Function*>(hand_out(name))
                                   : library.find<Function>(name);
    is_whole &= function != nullptr;
  };
  Api api;
#define FALCONET_LOAD(name) load(api.name, #name);
  FALCONET_OPENCL_FUNCTIONS(FALCONET_LOAD)
#undef FALCONET_LOAD
  return is_whole ? std::optional(api) : std::nullopt;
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
  fail(lacks_memory ? ErrorCode::out_of_memory : ErrorCode::device,
       "OpenCL failed to {} ({}error {})", doing, lacks_memory ? "out of memory, " : "", status);
}

}  // namespace falconet::gpu::opencl
