// The CPU back end: the fastest kernels that the processor can run, on a team of threads.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "backends/cpu/kernels/kernel_list.h"
#include "backends/host/host_backend.h"
#include "core/platform/processor.h"

namespace falconet::cpu {

/// `max_isa` is as in DeviceOptions.
std::shared_ptr<const HostBackend> make_backend(const std::string& max_isa);

/// By default, all that this processor offers. Tests choose less.
struct BackendSetup {
  KernelList kernels = list_kernels();
  CpuFeatures features = platform::instruction_features();
  std::size_t cache_bytes = platform::level2_cache_bytes();  ///< What work is blocked for.
};

std::shared_ptr<const HostBackend> make_backend(BackendSetup setup);

/// The `isa` values that this processor can run, worst first.
std::vector<std::string> available_isas();

}  // namespace falconet::cpu
