// The families of operators, one for each source file of this folder.
#pragma once

#include <array>
#include <span>

#include "ops/operator.h"

namespace falconet {

std::span<const Operator> activation_operators();
std::span<const Operator> arithmetic_operators();
std::span<const Operator> convolution_operators();
std::span<const Operator> generator_operators();
std::span<const Operator> indexing_operators();
std::span<const Operator> matrix_operators();
std::span<const Operator> movement_operators();
std::span<const Operator> normalization_operators();
std::span<const Operator> pooling_operators();
std::span<const Operator> reduction_operators();
std::span<const Operator> resize_operators();
std::span<const Operator> selection_operators();
std::span<const Operator> shape_operators();

inline constexpr std::array families = {
    activation_operators, arithmetic_operators, convolution_operators, generator_operators,
    indexing_operators,   matrix_operators,     movement_operators,    normalization_operators,
    pooling_operators,    reduction_operators,  resize_operators,      selection_operators,
    shape_operators,
};

}  // namespace falconet
