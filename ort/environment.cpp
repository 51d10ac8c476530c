#include "environment.h"

#include <array>
#include <cstdio>
#include <mutex>

#include "entries.h"
#include "falconet/log.h"
#include "falconet/version.h"
#include "platform/variables.h"

namespace falconet::ort {
namespace {

// As in ONNX Runtime, every handle is the same object, which the first one sets up.
struct SharedEnvironment {
  std::mutex mutex;
  Environment settings;
  int handles = 0;
};

struct ThreadingOptions {
  int threads = 0;
};

// Never destroyed, since programs release their handles from the destructors of static objects.
SharedEnvironment& shared_environment() {
  static auto* const shared = new SharedEnvironment();
  return *shared;
}

Severity severity_of(LogLevel level) {
  if (level == LogLevel::warning) return Severity::warning;
  return level == LogLevel::info ? Severity::info : Severity::verbose;
}

void open_environment(LogFunction function, void* context, Severity threshold, const char* id,
                      const ThreadingOptions* threading, SharedEnvironment*& handle) {
  set_log_callback([](LogLevel level, std::string_view message) {
    current_environment().logger.write(severity_of(level), message);
  });
  SharedEnvironment& shared = shared_environment();
  const std::scoped_lock lock(shared.mutex);
  if (shared.handles == 0) {
    shared.settings = {{threshold, id != nullptr ? id : "", function, context},
                       threading != nullptr ? threading->threads : 0};
  }
  ++shared.handles;
  handle = &shared;
}

void open_with_logger(LogFunction function, void* context, Severity threshold, const char* id,
                      SharedEnvironment*& handle) {
  open_environment(function, context, threshold, id, nullptr, handle);
}

void open_with_threads(Severity threshold, const char* id, const ThreadingOptions* threading,
                       SharedEnvironment*& handle) {
  open_environment(nullptr, nullptr, threshold, id, threading, handle);
}

void open_plainly(Severity threshold, const char* id, SharedEnvironment*& handle) {
  open_with_threads(threshold, id, nullptr, handle);
}

void release_environment(SharedEnvironment* shared) noexcept {
  if (shared == nullptr) return;
  const std::scoped_lock lock(shared->mutex);
  if (--shared->handles == 0) shared->settings = {};
}

void set_log_threshold(SharedEnvironment& shared, Severity threshold) {
  const std::scoped_lock lock(shared.mutex);
  shared.settings.logger.threshold = threshold;
}

void set_global_threads(ThreadingOptions& options, int threads) {
  options.threads = threads;
}

void available_providers(const char* const*& names, int& count) {
  static constexpr std::array providers{"CPUExecutionProvider"};
  names = providers.data();
  count = providers.size();
}

const char* build_info() noexcept {
  static const std::string text = fmt::format("Falconet {}, in place of ONNX Runtime", version());
  return text.c_str();
}

}  // namespace

void Logger::write(Severity severity, std::string_view message) const {
  const std::string verbose = environment_variable("FALCONET_VERBOSE");
  const bool is_forced = severity >= Severity::info && !verbose.empty() && verbose != "0";
  if (severity < threshold && !is_forced) return;
  const std::string line = fmt::format("Falconet: {}", message);
  if (function != nullptr && severity >= threshold) {
    function(context, severity, "falconet", id.c_str(), "", line.c_str());
  } else {
    std::ignore = std::fputs((line + '\n').c_str(), stderr);
  }
}

Environment current_environment() {
  SharedEnvironment& shared = shared_environment();
  const std::scoped_lock lock(shared.mutex);
  return shared.settings;
}

falconet::SessionOptions options_from_variables() {
  falconet::SessionOptions options;
  if (const std::string name = environment_variable("FALCONET_DEVICE"); !name.empty()) {
    try {
      options.device = Device::open(name);
    } catch (const Error& error) {
      fail(error.code(), "FALCONET_DEVICE: {}", error.what());
    }
  }
  const std::string name = environment_variable("FALCONET_PRECISION");
  for (const Precision precision : {Precision::fp32, Precision::fp16, Precision::bf16}) {
    options.precision = precision;
    if (name.empty() || name == to_string(precision)) return options;
  }
  fail(ErrorCode::invalid_argument, R"(FALCONET_PRECISION is "{}", not fp32, fp16 or bf16)", name);
}

Entries environment_entries() {
  return {
      entry<"CreateEnv", open_plainly>(),
      entry<"CreateEnvWithCustomLogger", open_with_logger>(),
      entry<"CreateEnvWithGlobalThreadPools", open_with_threads>(),
      entry<"CreateEnvWithCustomLoggerAndGlobalThreadPools", open_environment>(),
      entry<"UpdateEnvWithCustomLogLevel", set_log_threshold>(),
      plain_entry("ReleaseEnv", release_environment),
      entry<"CreateThreadingOptions", create<ThreadingOptions>>(),
      entry<"SetGlobalIntraOpNumThreads", set_global_threads>(),
      plain_entry("ReleaseThreadingOptions", release<ThreadingOptions>),
      entry<"GetAvailableProviders", available_providers>(),
      plain_entry("GetBuildInfoString", build_info),
      ignored_entry("ReleaseAvailableProviders"),
      ignored_entry("DisableTelemetryEvents"),
      ignored_entry("EnableTelemetryEvents"),
      ignored_entry("SetLanguageProjection"),
      ignored_entry("SetGlobalDenormalAsZero"),
      ignored_entry("SetGlobalInterOpNumThreads"),
      ignored_entry("SetGlobalSpinControl"),
  };
}

}  // namespace falconet::ort
