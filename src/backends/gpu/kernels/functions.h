// Scalar functions that kernels call, where the two languages lack one or disagree on its edges.
#pragma once

#include <string>

namespace falconet::gpu {

/// The definitions of those that `text` calls, directly or not.
std::string functions_used_by(const std::string& text);

}  // namespace falconet::gpu
