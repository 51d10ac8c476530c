// The process's one environment, its log, and the settings that come from environment variables.
#pragma once

#include <string>
#include <string_view>

#include "falconet/session.h"

namespace falconet::ort {

// NOLINTNEXTLINE(performance-enum-size): the C interface fixes the size.
enum class Severity : int { verbose, info, warning, error, fatal };

using LogFunction = void (*)(void* context, Severity severity, const char* category, const char* id,
                             const char* location, const char* message);

struct Logger {
  Severity threshold = Severity::warning;
  std::string id{};
  LogFunction function = nullptr;  ///< Without one, messages go to the standard error stream.
  void* context = nullptr;

  void write(Severity severity, std::string_view message) const;
};

struct Environment {
  Logger logger{};
  int threads = 0;  ///< For sessions that have none of their own.
};

/// As the program set it up, or the defaults while it has no environment.
Environment current_environment();

/// The device and the precision that FALCONET_DEVICE and FALCONET_PRECISION choose.
falconet::SessionOptions options_from_variables();

}  // namespace falconet::ort
