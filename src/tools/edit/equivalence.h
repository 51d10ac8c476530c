// Checks an edited model against the one that it came from.
#pragma once

#include "tools/edit/trial.h"
#include "tools/values.h"

namespace falconet::tools {

/// The model's own outputs, with each sequence spread out.
std::vector<NamedTensor> outputs_of(const Document& document, const Sample& sample,
                                    const Workbench& bench, RunObserver* observer = nullptr);

/// That of the output which differs most, with its name in the description.
Discrepancy worst_discrepancy(const std::vector<NamedTensor>& actual,
                              const std::vector<NamedTensor>& expected);

}  // namespace falconet::tools
