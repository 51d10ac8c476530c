// What a program has asked of a session, and of a run.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>

#include "environment.h"
#include "falconet/model.h"
#include "falconet/run_options.h"

namespace falconet::ort {

template <typename T>
using ByName = std::map<std::string, T, std::less<>>;

struct SessionSettings {
  int threads = 0;
  bool uses_global_threads = false;
  bool writes_profile = false;
  bool writes_model = false;
  ByName<std::int64_t> sizes_by_name;
  ByName<std::int64_t> sizes_by_denotation;
  ByName<std::string> entries;
  ByName<Bytes> external_data;  ///< By location.

  int log_threshold = -1;  ///< Negative for the environment's.
  std::string log_id;
  LogFunction log_function = nullptr;
  void* log_context = nullptr;

  /// The environment's logger, with the changes asked for here.
  Logger logger() const;
};

struct RunSettings {
  CancelToken cancel;
  ByName<std::string> entries;
  std::string tag;
  int log_threshold = -1;
  int log_verbosity = 0;
};

/// A run may be given no settings.
inline std::optional<CancelToken> cancel_token_of(const RunSettings* settings) {
  return settings != nullptr ? std::optional(settings->cancel) : std::nullopt;
}

}  // namespace falconet::ort
