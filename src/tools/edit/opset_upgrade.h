// Upgrades an old model to opset 13, the first with per-channel quantization.
#pragma once

#include "tools/edit/evaluator.h"

namespace falconet::tools {

/// Rewrites the operators whose form has changed, if the model's operator set is before 13.
void upgrade_to_opset_13(Document& document, const Sample& sample,
                         const EvaluationContext& context);

}  // namespace falconet::tools
