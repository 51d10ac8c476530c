// `falconet convert`: a smaller, plainer ONNX file that computes the same.
#pragma once

#include <filesystem>
#include <optional>

#include "tools/console.h"
#include "tools/edit/model_files.h"
#include "tools/setup.h"
#include "tools/status.h"

namespace falconet::tools {

struct ConvertRequest {
  std::filesystem::path model;
  Destination destination;
  Setup setup;             ///< Its inputs serve the check, and its shapes become the model's.
  bool keep_open = false;  ///< Whether the shapes too serve only the check.
  bool half = false;
  std::optional<double> tolerance;
};

Status convert(const ConvertRequest& request, Console& console);

}  // namespace falconet::tools
