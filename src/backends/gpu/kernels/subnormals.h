// Elementwise operations that keep subnormal floats, on a device whose arithmetic may flush them.
//
// Vulkan promises nothing unless a driver offers it, which NVIDIA's does not, and OpenCL leaves the
// choice to the device. Loads, stores and bit casts keep every bit, so the rare operations that
// meet or give a subnormal are done on the bits.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "ir/expression.h"

namespace falconet::gpu {

/// The pattern to use in place of `native`, for an operation on floats. Both have {0} to {2} for
/// the arguments.
std::string keeping_subnormals(Op op, std::string_view native);

/// The functions that those patterns call. Each calls only those after it, or in functions.h.
std::span<const char* const> subnormal_functions();

}  // namespace falconet::gpu
