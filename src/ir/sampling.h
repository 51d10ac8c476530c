// Sample as gathers and elementwise steps, for a back end or a type that has no kernel for it.
#pragma once

#include "ir/builder.h"

namespace falconet {

Value spell_out_sampling(Builder& b, const Sample& sample, const Value& x,
                         std::span<const Value> coordinates);

}  // namespace falconet
