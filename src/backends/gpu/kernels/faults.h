// How a kernel tells the host of an index or a length in the data that is out of range.
#pragma once

#include <array>
#include <cstdint>

#include "backends/gpu/kernels/writer.h"

namespace falconet::gpu {

/// The step's number plus one, or zero if all is well; the value; the extent that bounds it.
using Fault = std::array<std::int32_t, 3>;

/// Writes code that records a Fault and ends the thread.
void report_fault_if(Writer& writer, std::string_view condition, std::string_view value,
                     std::string_view extent, const StepContext& context);

void throw_if_set(const Fault& fault, const Program& program);

}  // namespace falconet::gpu
