// The families of operators, one for each source file of this folder.
#pragma once

#include <array>
#include <span>

#include "ops/operator.h"

namespace falconet {

std::span<const Operator> activation_operators();
std::span<const Operator> arithmetic_operators();
std::span<const Operator> attention_operators();
std::span<const Operator> convolution_operators();
std::span<const Operator> einsum_operators();
std::span<const Operator> fused_attention_operators();
std::span<const Operator> generator_operators();
std::span<const Operator> gguf_operators();
std::span<const Operator> group_query_attention_operators();
std::span<const Operator> indexing_operators();
std::span<const Operator> linear_attention_operators();
std::span<const Operator> loss_operators();
std::span<const Operator> matrix_operators();
std::span<const Operator> movement_operators();
std::span<const Operator> normalization_operators();
std::span<const Operator> packing_operators();
std::span<const Operator> pooling_operators();
std::span<const Operator> quantization_operators();
std::span<const Operator> quantized_layer_operators();
std::span<const Operator> random_operators();
std::span<const Operator> recurrent_operators();
std::span<const Operator> reduction_operators();
std::span<const Operator> resize_operators();
std::span<const Operator> sampling_operators();
std::span<const Operator> selection_operators();
std::span<const Operator> sequence_operators();
std::span<const Operator> shape_operators();
std::span<const Operator> signal_operators();

inline constexpr std::array families = {
    activation_operators,
    arithmetic_operators,
    attention_operators,
    convolution_operators,
    einsum_operators,
    fused_attention_operators,
    generator_operators,
    gguf_operators,
    group_query_attention_operators,
    indexing_operators,
    linear_attention_operators,
    loss_operators,
    matrix_operators,
    movement_operators,
    normalization_operators,
    packing_operators,
    pooling_operators,
    quantization_operators,
    quantized_layer_operators,
    random_operators,
    recurrent_operators,
    reduction_operators,
    resize_operators,
    sampling_operators,
    selection_operators,
    sequence_operators,
    shape_operators,
    signal_operators,
};

}  // namespace falconet
