// Formats a session's report as text.
#pragma once

#include <string>
#include <vector>

#include "falconet/session.h"

namespace falconet::tools {

/// "cpu (avx2), 2 threads, fp32".
std::string describe(const SessionReport& report);
std::string describe(const DriverCalls& calls);

/// One for each node that fell back to another device, and for a cache that cannot be written.
std::vector<std::string> warnings_of(const SessionReport& report);

}  // namespace falconet::tools
