// A detector's postprocessing for `falconet run --detect`: lists the boxes, and draws them.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "core/function_ref.h"
#include "falconet/detection.h"
#include "tools/console/console.h"
#include "tools/runner/inputs.h"

namespace falconet::tools {

struct DetectOptions {
  std::string head;  ///< Empty for a model that is no detector.
  std::filesystem::path drawing;
  float min_score = DetectorOptions{}.min_score;
  float max_overlap = SuppressOptions{}.max_overlap;
  int keypoints = 0;
  int extras = 0;
};

/// Throws now for the options that would otherwise be refused after the run.
void check(const DetectOptions& request);

/// Sets the flags that were not given to what the head's published models are trained with.
void assume_preprocessing(const DetectOptions& request, InputOptions& inputs,
                          FunctionRef<bool(const char* flag)> was_given, Console& console);

/// Decodes the first output.
void print_detections(const DetectOptions& request, const std::vector<NamedTensor>& results,
                      const std::vector<FedPicture>& pictures,
                      const std::vector<std::string>& labels, Console& console);

}  // namespace falconet::tools
