// Times a language model in this process, as it reads a prompt and generates a reply.
#pragma once

#include <filesystem>

#include "tools/measure/record.h"
#include "tools/runner/setup.h"

namespace falconet::tools {

struct GenerationJob {
  std::filesystem::path model;
  Setup setup;
  int prompt_tokens = 0;
  int generated_tokens = 0;
  int warmup = 0;
  int samples = 0;
};

struct GenerationTimes {
  Measurement prompt;      ///< Until the first token is chosen.
  Measurement generation;  ///< From then until `generated_tokens` more are.
};

/// Each sample starts with no plans, since real texts seldom repeat a length.
GenerationTimes time_generation(const GenerationJob& job);

}  // namespace falconet::tools
