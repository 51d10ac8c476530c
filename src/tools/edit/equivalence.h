// Checks an edited model against the one that it came from.
#pragma once

#include "tools/edit/evaluator.h"
#include "tools/runner/values.h"

namespace falconet::tools {

/// The model's own outputs, with each sequence flattened into its tensors.
std::vector<NamedTensor> outputs_of(const Document& document, const Sample& sample,
                                    const EvaluationContext& context,
                                    RunObserver* observer = nullptr);

/// The discrepancy of the output that differs most, with its name in the description.
Discrepancy worst_discrepancy(const std::vector<NamedTensor>& actual,
                              const std::vector<NamedTensor>& expected);

}  // namespace falconet::tools
