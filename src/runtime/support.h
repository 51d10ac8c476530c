// Checks, when a model is opened, that Falconet has its opsets, operators and element types.
#pragma once

#include "graph/graph.h"

namespace falconet {

/// Throws ErrorCode::unsupported with a list of all that the model uses and Falconet lacks.
void refuse_what_is_unsupported(const ReadModel& model);

}  // namespace falconet
