// Calibration: runs the float model on samples, to find the quantization grid (the scale and zero
// point) of each activation.
#pragma once

#include "tools/quantization/histogram.h"
#include "tools/quantization/network.h"
#include "tools/quantization/samples.h"

namespace falconet::tools {

using Grids = std::map<std::string, Quantization>;

struct Calibration {
  Grids grids;  ///< Enough for any selection of layers.
  std::size_t sample_count = 0;
};

Calibration calibrate(const Network& network, const Samples& samples, RangeMethod method);

}  // namespace falconet::tools
