// What the targets for model files share. The input's length chooses the settings, so that any file
// is an input as it is.
#pragma once

#include "falconet/falconet.h"
#include "fuzz/insist.h"

namespace falconet::fuzz {

void set_small_limits(std::size_t length);

/// On inputs of the model's declared shapes.
void plan_and_run(const Model& model, std::size_t length);

}  // namespace falconet::fuzz
