// A model's variables: tensors that its own nodes update, such as the cell of a TFLite LSTM.
//
// In a graph, a variable is an initializer of zeros and the value that a run leaves of it. Their
// names tie the two together.
#pragma once

#include <memory>
#include <string_view>

#include "graph/graph.h"

namespace falconet {

inline constexpr std::string_view past_variable_prefix = "past:";
inline constexpr std::string_view present_variable_prefix = "present:";

/// The model with an input and an output for each of its variables.
std::shared_ptr<const ModelFile> expose_variables(std::shared_ptr<const ModelFile> model);

}  // namespace falconet
