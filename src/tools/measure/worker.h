// The process in which `bench` and `compare` run one model.
#pragma once

#include <filesystem>

#include "tools/console/status.h"
#include "tools/runner/generation.h"

namespace falconet::tools {

struct WorkerRequest {
  int protocol = 0;
  std::filesystem::path model;
  Setup setup;
  TokenCounts tokens;
};

/// Answers a supervisor until that closes the stream.
Status serve_as_worker(const WorkerRequest& request);

}  // namespace falconet::tools
