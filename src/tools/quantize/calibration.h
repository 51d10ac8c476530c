// Finds the grid of each value that may be quantized, by running the float model.
#pragma once

#include "tools/quantize/histogram.h"
#include "tools/quantize/network.h"
#include "tools/quantize/samples.h"

namespace falconet::tools {

using Grids = std::map<std::string, Quantization>;

struct Calibration {
  Grids grids;  ///< Enough for any selection of layers.
  std::size_t sample_count = 0;
};

Calibration calibrate(const Network& network, const Samples& samples, RangeMethod method);

}  // namespace falconet::tools
