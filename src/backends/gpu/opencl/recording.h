// Runs commands through OpenCL.
#pragma once

#include "backends/gpu/opencl/context.h"

namespace falconet::gpu::opencl {

std::unique_ptr<Recording> make_recording(ContextPtr context, Commands commands);

}  // namespace falconet::gpu::opencl
