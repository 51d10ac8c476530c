// `falconet profile`: where a run's time goes, and how near each layer is to the machine's limits.
#pragma once

#include <filesystem>

#include "tools/console.h"
#include "tools/setup.h"
#include "tools/status.h"

namespace falconet::tools {

struct ProfileRequest {
  std::filesystem::path model;
  Setup setup;
  int loops = 100;
  int warmup = 3;
  std::filesystem::path html;
  std::filesystem::path trace;
};

Status profile(const ProfileRequest& request, Console& console);

}  // namespace falconet::tools
