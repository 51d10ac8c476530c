// The process's environment variables.
#pragma once

#include <string>

namespace falconet::ort {

/// Empty if the variable is not set.
std::string environment_variable(const char* name);

}  // namespace falconet::ort
