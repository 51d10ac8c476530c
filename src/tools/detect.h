// The end of `falconet run --detect`: boxes listed, and drawn into the picture.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "core/function_ref.h"
#include "falconet/detection.h"
#include "tools/console.h"
#include "tools/inputs.h"

namespace falconet::tools {

struct DetectRequest {
  std::string head;  ///< Empty for a model that is no detector.
  std::filesystem::path drawing;
  float min_score = DetectorOptions{}.min_score;
  float max_overlap = SuppressOptions{}.max_overlap;
  int keypoints = 0;
  int extras = 0;
};

/// Throws for what would only be refused after the run.
void check(const DetectRequest& request);

/// Sets the flags that were not given to what the head's published models are trained with.
void assume_preprocessing(const DetectRequest& request, InputOptions& inputs,
                          FunctionRef<bool(const char* flag)> was_given, Console& console);

/// Reads the first output.
void print_detections(const DetectRequest& request, const std::vector<NamedTensor>& results,
                      const std::vector<FedPicture>& pictures,
                      const std::vector<std::string>& labels, Console& console);

}  // namespace falconet::tools
