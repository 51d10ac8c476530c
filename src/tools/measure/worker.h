// The process in which `bench` and `compare` run one model.
#pragma once

#include <filesystem>

#include "tools/setup.h"
#include "tools/status.h"

namespace falconet::tools {

struct WorkerRequest {
  int protocol = 0;
  std::filesystem::path model;
  Setup setup;
};

/// Answers a supervisor until it hangs up.
Status serve_as_worker(const WorkerRequest& request);

}  // namespace falconet::tools
