// Brings an old model to the first operator set that can quantize by channel.
#pragma once

#include "tools/edit/trial.h"

namespace falconet::tools {

/// Rewrites the operators whose form has changed, if the model's operator set is before 13.
void upgrade_to_opset_13(Document& document, const Sample& sample, const Workbench& bench);

}  // namespace falconet::tools
