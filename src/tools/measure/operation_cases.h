// The tensor and picture operations that `bench --ops` times.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "falconet/device.h"

namespace falconet::tools {

struct ReadyOperation {
  std::function<void()> run;
  std::int64_t bytes = 0;  ///< Read and written by one call. Zero where that says nothing.
};

struct OperationCase {
  std::string name;
  /// Allocates the operands, which are too large to keep for all cases at once.
  std::function<ReadyOperation()> prepare;
};

/// The first is a plain copy that outgrows the caches, which measures the memory's bandwidth.
std::vector<OperationCase> operation_cases(const Device& device);

}  // namespace falconet::tools
