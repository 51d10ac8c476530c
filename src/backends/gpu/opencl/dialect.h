// Completes a kernel as OpenCL C 1.2.
#pragma once

#include <string>

#include "backends/gpu/kernel_source.h"

namespace falconet::gpu::opencl {

inline constexpr const char* kernel_name = "run";

/// The kernel's parameters are its bindings, then its sizes.
std::string to_opencl_c(const KernelSource& source);

}  // namespace falconet::gpu::opencl
