// Cancels the part of each layer's rounding error that is the same for every input.
#pragma once

#include "tools/quantize/qdq_writer.h"

namespace falconet::tools {

/// Feeds each layer and its quantized twin the float model's values, and takes the mean difference
/// of each channel out of the twin's bias. Gives the relative error that is left, for each layer.
std::vector<double> correct_biases(const Network& network, const Samples& samples,
                                   QdqWriter& writer);

}  // namespace falconet::tools
