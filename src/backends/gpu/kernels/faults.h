// How a kernel tells the host of an index, a length or a divisor in the data that is out of range.
#pragma once

#include <optional>
#include <string_view>

#include "backends/gpu/kernels/writer.h"

namespace falconet::gpu {

/// Writes code that records a Fault and ends the thread. `value` names an int or a long.
void report_fault_if(Writer& writer, std::string_view condition, std::string_view value,
                     std::string_view extent, const StepContext& context);

/// The operand that an expression ends by dividing integers by, if it does.
std::optional<std::size_t> divisor_to_check(const Expression& expression);

void throw_if_set(const Fault& fault, const Program& program);

}  // namespace falconet::gpu
