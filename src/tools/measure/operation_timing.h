// Times a tensor or picture operation in this process.
#pragma once

#include "tools/measure/operation_cases.h"
#include "tools/measure/record.h"

namespace falconet::tools {

/// Takes `samples` samples, each the mean of as many calls as the clock needs to resolve them.
Measurement time_operation(const ReadyOperation& operation, int warmup, int samples);

}  // namespace falconet::tools
