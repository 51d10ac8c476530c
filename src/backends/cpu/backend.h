// The CPU back end: vector kernels for the best instruction set present, run by a team of threads.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "backends/host/host_backend.h"

namespace falconet::cpu {

/// `max_isa` is as in DeviceOptions.
std::shared_ptr<const HostBackend> make_backend(const std::string& max_isa);

struct Kernels;

/// With any kernel table, blocking its work for a second-level cache of this size.
std::shared_ptr<const HostBackend> make_backend(const Kernels& kernels, std::size_t cache_bytes);

/// Worst first.
std::vector<std::string> available_isas();

}  // namespace falconet::cpu
