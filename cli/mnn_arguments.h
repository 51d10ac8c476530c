// The positional arguments of MNN's benchmark program, which `falconet bench` also takes.
#pragma once

#include <functional>
#include <string>

#include "tools/bench.h"

namespace falconet::cli {

/// If a number follows the first path, reads all after that path as LOOPS WARMUP DEVICE THREADS
/// PRECISION. `is_given` tells whether a flag was, since a flag and a number may not both say.
void apply_mnn_arguments(tools::BenchRequest& request,
                         const std::function<bool(const std::string& flag)>& is_given);

}  // namespace falconet::cli
