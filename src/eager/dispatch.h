// Runs one primitive on tensors at once, through a plan that is cached for the next such call.
#pragma once

#include <span>

#include "falconet/tensor.h"
#include "ir/primitive.h"

namespace falconet::eager {

/// A Map has at most this many inputs here, as does a Picture.
inline constexpr std::size_t max_inputs = 4;

// The inputs have the shapes that the primitive asks for. None overlaps the output, unless it is a
// Map's and coincides with it.

void run_step(const Primitive& primitive, std::span<const Tensor> inputs, const Tensor& output);

/// The same for a Map, which could not be passed without allocating its expression.
void run_map(std::span<const Instruction> expression, std::span<const Tensor> inputs,
             const Tensor& output);

}  // namespace falconet::eager
