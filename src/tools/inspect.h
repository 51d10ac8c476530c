// `falconet inspect`: what a model takes, gives, holds and costs.
#pragma once

#include <filesystem>

#include "tools/console.h"
#include "tools/setup.h"
#include "tools/status.h"

namespace falconet::tools {

struct InspectRequest {
  std::filesystem::path model;
  Setup setup;
};

/// What the file alone tells is printed first, so it is there even when the model cannot run.
Status inspect(const InspectRequest& request, Console& console);

}  // namespace falconet::tools
