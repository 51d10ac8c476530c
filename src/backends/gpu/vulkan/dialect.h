// Completes a kernel as a GLSL compute shader.
#pragma once

#include <string>

#include "backends/gpu/kernel_source.h"

namespace falconet::gpu::vulkan {

/// After the kernel's own bindings comes a uniform block: its sizes, then the number of its groups.
/// Those may be laid out in two dimensions, with some left over.
std::string to_glsl(const KernelSource& source);

}  // namespace falconet::gpu::vulkan
