// The names under which a system keeps its GPU drivers, in the order in which to try them.
#pragma once

#include <span>

namespace falconet::platform {

std::span<const char* const> opencl_library_names();
std::span<const char* const> vulkan_library_names();

}  // namespace falconet::platform
