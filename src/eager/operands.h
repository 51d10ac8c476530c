// What every eager operation checks and arranges before it runs.
#pragma once

#include <string_view>

#include "falconet/tensor.h"

namespace falconet::eager {

/// Throws for a null tensor, or a quantization that means nothing. `role` names it in the message.
void check_operand(const Tensor& tensor, std::string_view role);

/// The same, and throws unless each element can be written on its own.
void check_destination(const Tensor& destination);

/// `input` broadcast to the destination. If the two partly overlap, a copy of it.
Tensor aligned_with(const Tensor& input, const Tensor& destination);

}  // namespace falconet::eager
