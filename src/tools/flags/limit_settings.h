// The process's limits, as --limit and the variable FALCONET_LIMITS spell them.
#pragma once

#include <string>

namespace falconet::tools {

/// Sets the limits that FALCONET_LIMITS names.
void inherit_limits();

/// Takes "NAME=VALUE,...", where a value may end in K, M or G. The processes that this one starts
/// inherit the result.
void change_limits(const std::string& settings);

}  // namespace falconet::tools
