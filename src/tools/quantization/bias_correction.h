// Empirical bias correction: cancels the mean of each layer's quantization error.
#pragma once

#include "tools/quantization/qdq_writer.h"

namespace falconet::tools {

/// Feeds each layer and its quantized copy the float model's values, and subtracts each channel's
/// mean difference from the copy's bias. Returns each layer's remaining relative error.
std::vector<double> correct_biases(const Network& network, const Samples& samples,
                                   QdqWriter& writer);

}  // namespace falconet::tools
