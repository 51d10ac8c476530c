// `falconet run`: one run, with its outputs summarised, saved, named as classes or drawn.
#pragma once

#include <filesystem>

#include "tools/console.h"
#include "tools/detect.h"
#include "tools/setup.h"
#include "tools/status.h"

namespace falconet::tools {

struct RunRequest {
  std::filesystem::path model;
  Setup setup;
  std::filesystem::path output_folder;
  std::filesystem::path labels;
  int top = 5;  ///< How many classes to name.
  DetectRequest detect;
};

Status run(const RunRequest& request, Console& console);

}  // namespace falconet::tools
