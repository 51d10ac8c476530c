// Checks the caller's inputs and outputs against the model's. Nothing here allocates on success.
#pragma once

#include <span>
#include <string_view>

#include "core/geometry.h"
#include "falconet/session.h"

namespace falconet {

/// The position of the input or output of this name; `role` says which, for the error.
std::size_t find_declared(std::span<const ValueInfo> declared, std::string_view name,
                          std::string_view role);

/// `role` says what the value is, for the error.
void check_input_type(const ValueInfo& declared, const TensorType& given,
                      std::string_view role = "input");

/// Every input that is not optional is given once, as what it is declared to be.
void check_inputs(std::span<const ValueInfo> declared, std::span<const Input> inputs);

/// Every output exists, can be written, and overlaps no other operand.
void check_outputs(std::span<const ValueInfo> declared, std::span<const Output> outputs,
                   std::span<const Input> inputs);

/// The shape for `prepare`: the one given, or the declared one if it is fixed.
Shape shape_to_prepare(const ValueInfo& declared, std::span<const InputShape> shapes);

/// Whether every axis but the batch has a declared size.
bool sample_sizes_are_fixed(std::span<const ValueInfo> inputs);

/// Whether every input's first axis has a declared size.
bool batch_is_fixed(std::span<const ValueInfo> inputs);

}  // namespace falconet
