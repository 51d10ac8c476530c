// Whichever of the driver's calls fails, the run is an error and the next one is right.
#include <gmock/gmock.h>

#include "backends/gpu/opencl/api.h"
#include "backends/gpu/opencl/driver.h"
#include "backends/gpu/vulkan/api.h"
#include "backends/gpu/vulkan/driver.h"
#include "gpu/gpu.h"

namespace falconet::testing {
namespace {

// The calls that still succeed before one fails.
int successes_left = -1;

bool is_due_to_fail() {
  return successes_left-- == 0;
}

template <int Number, auto Failure, typename Result, typename... Arguments>
void make_fallible(Result (*&function)(Arguments...)) {
  static Result (*real)(Arguments...);
  real = function;
  function = [](Arguments... arguments) -> Result {
    if (!is_due_to_fail()) return real(arguments...);
    if constexpr (std::is_pointer_v<Result>) {
      *std::get<sizeof...(Arguments) - 1>(std::tuple(arguments...)) = Failure;
      return nullptr;
    } else {
      return Failure;
    }
  };
}

void fail_each_call_in_turn(const gpu::DriverPtr& driver, int least_calls) {
  const Design design = [](Sketch& b) { return b.convolve(b.image({1, 4, 3, 3}), 4, square(1)); };
  const Outcome expected = execute_on_reference(design);
  const Target target = gpu_target(driver, driver->traits());
  for (int successes = 0;; ++successes) {
    successes_left = successes;
    try {
      const Outcome outcome = execute(design, target);
      ASSERT_GE(std::exchange(successes_left, -1), 0) << "call " << successes << " failed unheard";
      EXPECT_TRUE(agrees(outcome, expected, 1e-5));
      EXPECT_GE(successes, least_calls);
      return;
    } catch (const Error& error) {
      EXPECT_THAT(error.code(), ::testing::AnyOf(ErrorCode::device, ErrorCode::out_of_memory));
    }
    EXPECT_TRUE(agrees(execute(design, target), expected, 1e-5));
  }
}

TEST(DriverFailures, AreErrorsIn_opencl) {
  ASSERT_NE(gpu::opencl::load_api(), nullptr);
  gpu::opencl::Api api = *gpu::opencl::load_api();
  make_fallible<0, CL_MEM_OBJECT_ALLOCATION_FAILURE>(api.clCreateBuffer);
  make_fallible<1, CL_OUT_OF_RESOURCES>(api.clEnqueueNDRangeKernel);
  make_fallible<2, CL_OUT_OF_RESOURCES>(api.clEnqueueReadBuffer);
  make_fallible<3, CL_OUT_OF_RESOURCES>(api.clEnqueueWriteBuffer);
  make_fallible<4, CL_INVALID_ARG_VALUE>(api.clSetKernelArg);
  fail_each_call_in_turn(gpu::opencl::find_adapters(api).at(0).open(), 10);
}

TEST(DriverFailures, AreErrorsIn_vulkan) {
  ASSERT_NE(gpu::vulkan::load_api(), nullptr);
  gpu::vulkan::Api api = *gpu::vulkan::load_api();
  make_fallible<0, VK_ERROR_OUT_OF_DEVICE_MEMORY>(api.vkCreateBuffer);
  make_fallible<1, VK_ERROR_OUT_OF_DEVICE_MEMORY>(api.vkBindBufferMemory);
  make_fallible<2, VK_ERROR_OUT_OF_POOL_MEMORY>(api.vkAllocateDescriptorSets);
  make_fallible<3, VK_ERROR_OUT_OF_HOST_MEMORY>(api.vkEndCommandBuffer);
  make_fallible<4, VK_ERROR_DEVICE_LOST>(api.vkQueueSubmit);
  fail_each_call_in_turn(gpu::vulkan::find_adapters(api).at(0).open(), 10);
}

}  // namespace
}  // namespace falconet::testing
