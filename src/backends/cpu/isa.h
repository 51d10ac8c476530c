// The public names of instruction sets: the values of `isa` and `max_isa`.
//
// Dispatch does not use them. A cap is only a mask on the processor's feature bits.
#pragma once

#include <string_view>
#include <vector>

#include "backends/cpu/kernels/kernel_list.h"

namespace falconet::cpu {

/// The features that this cap allows. `given_by` names the option, for the error at an unknown cap.
CpuFeatures isa_mask(std::string_view max_isa, std::string_view given_by);

/// The names under which the list has kernels that these features can run, worst first.
std::vector<std::string_view> runnable_isas(const KernelList& kernels, CpuFeatures features);

}  // namespace falconet::cpu
