#include "gpu/stand_ins.h"

#include <algorithm>
#include <cstring>
#include <map>

#include "backends/gpu/opencl/api.h"
#include "backends/gpu/opencl/driver.h"
#include "backends/gpu/vulkan/api.h"
#include "backends/gpu/vulkan/driver.h"
#include "gpu/forwarding_driver.h"
#include "gpu/gpu.h"

namespace falconet::testing {
namespace {

const gpu::vulkan::Api& real_vulkan() {
  return *gpu::vulkan::load_api();
}

const gpu::opencl::Api& real_opencl() {
  return *gpu::opencl::load_api();
}

struct Mapped {
  std::byte* on_device = nullptr;
  std::vector<std::byte> on_host;
};

std::map<VkDeviceMemory, Mapped>& mapped_memory() {
  static auto& all = *new std::map<VkDeviceMemory, Mapped>;
  return all;
}

template <bool ToDevice>
VkResult synchronize(VkDevice /*device*/, std::uint32_t count, const VkMappedMemoryRange* ranges) {
  for (const VkMappedMemoryRange& range : std::span(ranges, count)) {
    Mapped& memory = mapped_memory().at(range.memory);
    std::byte* const device = memory.on_device + range.offset;
    std::byte* const host = &memory.on_host.at(range.offset);
    std::memcpy(ToDevice ? device : host, ToDevice ? host : device, range.size);
  }
  return VK_SUCCESS;
}

constexpr cl_command_queue_properties recordable = 1U << 30U;
cl_command_queue recorder = nullptr;
int recorded = 0;
int most_recorded = 0;

cl_int give_qualcomms_info(cl_device_id device, cl_device_info name, std::size_t room, void* value,
                           std::size_t* size) {
  constexpr cl_device_info most_kernels = 0x41DE;
  const auto give = [&](const auto& info) {
    if (value != nullptr) std::memcpy(value, &info, sizeof(info));
    if (size != nullptr) *size = sizeof(info);
    return CL_SUCCESS;
  };
  if (name == CL_DEVICE_EXTENSIONS) return give(std::to_array("cl_qcom_recordable_queues"));
  if (name == most_kernels) return give(cl_uint{4096});
  return real_opencl().clGetDeviceInfo(device, name, room, value, size);
}

void* find_qualcomms_function(cl_platform_id /*platform*/, const char* name) {
  const std::string_view wanted = name;
  if (wanted == "clNewRecordingQCOM") {
    return reinterpret_cast<void*>(+[](cl_command_queue queue, cl_int* error) -> void* {
      recorded = 0;
      *error = CL_SUCCESS;
      return queue;
    });
  }
  if (wanted != "clEnqueueRecordingQCOM") {
    return reinterpret_cast<void*>(+[](void*) -> cl_int { return CL_SUCCESS; });
  }
  return reinterpret_cast<void*>(+[](cl_command_queue, void*, std::size_t, const void*, std::size_t,
                                     const void*, std::size_t, const void*, std::size_t,
                                     const void*, cl_uint, const cl_event*,
                                     cl_event*) -> cl_int { return CL_OUT_OF_RESOURCES; });
}

// Thread t of a subgroup has half of row t / 2 of the sums, and all that this needs of the
// operands.
constexpr std::string_view emulated_matrices = R"text(
#define PLAIN_LEFT float[16]
#define PLAIN_RIGHT float[128]
#define PLAIN_SUMS float[8]
#define PLAIN_BARRIER BARRIER
#define PLAIN_ROW (thread % 32 / 2)
#define PLAIN_HALF(array, at, stride, row, column) \
  unpackHalf2x16(array[(at) + (row) * (stride) + (column) / 8][(column) % 8 / 2])[(column) % 2]
#define PLAIN_CLEAR(sums) for (int n_ = 0; n_ < 8; ++n_) sums[n_] = 0.0f
#define PLAIN_MULTIPLY_ADD(sums, left, right) \
  ROLLED for (int n_ = 0; n_ < 128; ++n_) sums[n_ % 8] += left[n_ / 8] * right[n_]
#define PLAIN_LOAD_LEFT(m, array, at, stride) \
  ROLLED for (int n_ = 0; n_ < 16; ++n_) m[n_] = PLAIN_HALF(array, at, stride, PLAIN_ROW, n_)
#define PLAIN_LOAD_RIGHT(m, array, at, stride, by_columns) \
  ROLLED for (int n_ = 0; n_ < 128; ++n_) m[n_] = by_columns \
      ? PLAIN_HALF(array, at, stride, thread % 2 * 8 + n_ % 8, n_ / 8) \
      : PLAIN_HALF(array, at, stride, n_ / 8, thread % 2 * 8 + n_ % 8)
#define PLAIN_STORE(m, array, at, stride) for (int n_ = 0; n_ < 8; ++n_) \
  array[(at) + PLAIN_ROW * (stride) + thread % 2 * 2 + n_ / 4][n_ % 4] = BITS_OF(m[n_])
)text";

class EditingDriver final : public ForwardingDriver {
 public:
  EditingDriver(gpu::DriverPtr real, std::function<void(gpu::KernelSource&)> edit)
      : ForwardingDriver(std::move(real)), edit_(std::move(edit)) {}

  gpu::KernelPtr build(const gpu::KernelSource& source, const std::string& binary) const override {
    gpu::KernelSource edited = source;
    edit_(edited);
    return ForwardingDriver::build(edited, binary);
  }

 private:
  std::function<void(gpu::KernelSource&)> edit_;
};

}  // namespace

gpu::DriverPtr vulkan_without_timestamps() {
  static gpu::vulkan::Api api = real_vulkan();
  api.vkGetPhysicalDeviceQueueFamilyProperties = [](VkPhysicalDevice adapter, std::uint32_t* count,
                                                    VkQueueFamilyProperties* families) {
    real_vulkan().vkGetPhysicalDeviceQueueFamilyProperties(adapter, count, families);
    if (families == nullptr) return;
    for (auto& family : std::span(families, *count)) family.timestampValidBits = 0;
  };
  api.vkCmdWriteTimestamp = [](VkCommandBuffer, VkPipelineStageFlagBits, VkQueryPool,
                               std::uint32_t) { ADD_FAILURE() << "a timestamp was written"; };
  return gpu::vulkan::find_adapters(api).at(0).open();
}

gpu::DriverPtr vulkan_without_byte_storage() {
  static gpu::vulkan::Api api = real_vulkan();
  api.vkEnumerateDeviceExtensionProperties = [](VkPhysicalDevice adapter, const char* layer,
                                                std::uint32_t* count, VkExtensionProperties* all) {
    const VkResult result =
        real_vulkan().vkEnumerateDeviceExtensionProperties(adapter, layer, count, all);
    if (all == nullptr) return result;
    const auto* end = std::remove_if(all, all + *count, [](const VkExtensionProperties& each) {
      return std::string_view(each.extensionName) == VK_KHR_8BIT_STORAGE_EXTENSION_NAME;
    });
    *count = static_cast<std::uint32_t>(end - all);
    return result;
  };
  return with_edited_kernels(gpu::vulkan::find_adapters(api).at(0).open(),
                             [](const gpu::KernelSource& source) {
                               for (const gpu::Binding& binding : source.bindings) {
                                 EXPECT_GT(size_of(binding.stored), 1U);
                               }
                             });
}

gpu::DriverPtr vulkan_with_incoherent_memory() {
  static gpu::vulkan::Api api = real_vulkan();
  api.vkGetPhysicalDeviceMemoryProperties = [](VkPhysicalDevice adapter,
                                               VkPhysicalDeviceMemoryProperties* memory) {
    real_vulkan().vkGetPhysicalDeviceMemoryProperties(adapter, memory);
    for (VkMemoryType& type : memory->memoryTypes) {
      type.propertyFlags &= ~VkMemoryPropertyFlags{VK_MEMORY_PROPERTY_HOST_COHERENT_BIT};
    }
  };
  api.vkAllocateMemory = [](VkDevice device, const VkMemoryAllocateInfo* wanted,
                            const VkAllocationCallbacks* callbacks, VkDeviceMemory* memory) {
    const VkResult result = real_vulkan().vkAllocateMemory(device, wanted, callbacks, memory);
    mapped_memory()[*memory].on_host.assign(wanted->allocationSize, std::byte{0xFF});
    return result;
  };
  api.vkMapMemory = [](VkDevice device, VkDeviceMemory memory, VkDeviceSize offset,
                       VkDeviceSize size, VkMemoryMapFlags flags, void** address) {
    const VkResult result = real_vulkan().vkMapMemory(device, memory, offset, size, flags, address);
    Mapped& mapped = mapped_memory().at(memory);
    mapped.on_device = static_cast<std::byte*>(std::exchange(*address, mapped.on_host.data()));
    return result;
  };
  api.vkFlushMappedMemoryRanges = synchronize<true>;
  api.vkInvalidateMappedMemoryRanges = synchronize<false>;
  return gpu::vulkan::find_adapters(api).at(0).open();
}

gpu::DriverPtr opencl_with_failing_recordings() {
  static gpu::opencl::Api api = real_opencl();
  api.clGetDeviceInfo = give_qualcomms_info;
  api.clGetExtensionFunctionAddressForPlatform = find_qualcomms_function;
  api.clCreateCommandQueue = [](cl_context context, cl_device_id device,
                                cl_command_queue_properties properties, cl_int* error) {
    auto* queue =
        real_opencl().clCreateCommandQueue(context, device, properties & ~recordable, error);
    recorder = (properties & recordable) != 0 ? queue : nullptr;
    return queue;
  };
  api.clEnqueueNDRangeKernel = [](cl_command_queue queue, auto... rest) -> cl_int {
    if (queue != recorder) return real_opencl().clEnqueueNDRangeKernel(queue, rest...);
    most_recorded = std::max(most_recorded, ++recorded);
    return CL_SUCCESS;
  };
  return gpu::opencl::find_adapters(api).at(0).open();
}

int longest_failed_recording() {
  return most_recorded;
}

gpu::DriverPtr with_edited_kernels(gpu::DriverPtr real,
                                   std::function<void(gpu::KernelSource&)> edit) {
  return std::make_shared<EditingDriver>(std::move(real), std::move(edit));
}

gpu::DriverPtr vulkan_with_emulated_matrices() {
  const auto emulate = [](gpu::KernelSource& source) {
    if (!source.uses("MATRIX_")) return;
    replace_all(source.body, "MATRIX_", "PLAIN_");
    source.functions += emulated_matrices;
  };
  auto driver = std::make_shared<EditingDriver>(driver_of("vulkan"), emulate);
  driver->shown.matrices = true;
  return driver;
}

void replace_all(std::string& text, std::string_view from, std::string_view to) {
  for (std::size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size()) {
    text.replace(at, from.size(), to);
  }
}

}  // namespace falconet::testing
