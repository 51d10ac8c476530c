// Checks a model's results on a device, against the reference back end or against stored data.
#pragma once

#include <filesystem>
#include <optional>

#include "tools/console/console.h"
#include "tools/console/status.h"
#include "tools/runner/setup.h"

namespace falconet::tools {

struct VerificationRequest {
  std::filesystem::path path;
  Setup setup;
  std::optional<double> tolerance;  ///< By default, that of the precision in use.
};

/// The path is a model. If its outputs differ, this names the first node whose output does.
Status verify_against_reference(const VerificationRequest& request, Console& console);

/// The same for a TFLite model.
Status verify_graph(const Model& model, const VerificationRequest& request, Console& console);

/// The path is a folder with models that have ONNX's test_data_set_N folders beside them.
Status verify_against_test_data(const VerificationRequest& request, Console& console);

}  // namespace falconet::tools
