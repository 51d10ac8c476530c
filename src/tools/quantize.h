// `falconet quantize`: a model whose convolutions and matrix products work on 8-bit integers.
#pragma once

#include <filesystem>
#include <optional>

#include "tools/console.h"
#include "tools/edit/model_files.h"
#include "tools/quantize/histogram.h"
#include "tools/quantize/weights.h"
#include "tools/setup.h"
#include "tools/status.h"

namespace falconet::tools {

struct QuantizeRequest {
  std::filesystem::path model;
  Destination destination;
  std::vector<std::string> data;  ///< [NAME=]DIR
  Setup setup;
  RangeMethod method = RangeMethod::mse;
  WeightFormat weight_format = WeightFormat::uint8;
  std::optional<double> max_error;
  std::filesystem::path json;
};

Status quantize(const QuantizeRequest& request, Console& console);

}  // namespace falconet::tools
