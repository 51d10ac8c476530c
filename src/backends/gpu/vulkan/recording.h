// Runs commands through Vulkan, as one command buffer.
#pragma once

#include "backends/gpu/driver.h"
#include "backends/gpu/vulkan/context.h"

namespace falconet::gpu::vulkan {

std::unique_ptr<Recording> make_recording(ContextPtr context, Commands commands);

}  // namespace falconet::gpu::vulkan
