// What a model must keep to for Falconet to open it.
#pragma once

#include "onnx/reader.h"

namespace falconet {

/// Throws ErrorCode::unsupported with a list of all that the model uses and Falconet lacks.
void refuse_what_is_unsupported(const onnx::ReadModel& model);

}  // namespace falconet
