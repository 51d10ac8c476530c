// The CPU back end: vector kernels for the best instruction set present, run by a team of threads.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "backends/backend.h"

namespace falconet::cpu {

/// `max_isa` is as in DeviceOptions.
std::shared_ptr<const Backend> make_backend(const std::string& max_isa);

/// Worst first.
std::vector<std::string> available_isas();

}  // namespace falconet::cpu
