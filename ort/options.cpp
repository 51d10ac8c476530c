#include "options.h"

#include <utility>

#include "entries.h"
#include "model_files.h"

namespace falconet::ort {
namespace {

void clone_settings(const SessionSettings& original, SessionSettings*& copy) {
  copy = new SessionSettings(original);
}

template <typename Settings, int Settings::* member>
void set_number(Settings& settings, int number) {
  settings.*member = number;
}

template <typename Settings, std::string Settings::* member>
void set_text(Settings& settings, const char* text) {
  settings.*member = text != nullptr ? text : "";
}

template <bool SessionSettings::* member, bool value>
void set_flag(SessionSettings& settings) {
  settings.*member = value;
}

template <typename Settings>
void add_entry(Settings& settings, Text key, Text value) {
  settings.entries[std::string(key)] = value;
}

template <ByName<std::int64_t> SessionSettings::* member>
void fix_axis(SessionSettings& settings, Text axis, std::int64_t size) {
  if (size < 0) fail(ErrorCode::invalid_argument, R"(axis "{}" cannot have size {})", axis, size);
  (settings.*member)[std::string(axis)] = size;
}

void set_model_destination(SessionSettings& settings, Text path) {
  settings.writes_model = !path.empty();
}

void set_log_function(SessionSettings& settings, LogFunction function, void* context) {
  settings.log_function = function;
  settings.log_context = context;
}

void has_session_entry(const SessionSettings& settings, Text key, int& answer) {
  answer = settings.entries.contains(key) ? 1 : 0;
}

// Without a buffer, this gives only the size that one must have.
void get_session_entry(const SessionSettings& settings, Text key, char* buffer, std::size_t& size) {
  const auto found = settings.entries.find(key);
  if (found == settings.entries.end()) {
    fail(ErrorCode::invalid_argument, R"(the session options have no entry "{}")", key);
  }
  const std::size_t room = std::exchange(size, found->second.size() + 1);
  if (buffer == nullptr) return;
  if (room < size) {
    fail(ErrorCode::invalid_argument, "the entry takes {} bytes, not {}", size, room);
  }
  std::copy_n(found->second.c_str(), size, buffer);
}

// The program may free its buffers once the session is open, which is before weights are read.
void add_external_data(SessionSettings& settings, const char* const* locations,
                       const std::byte* const* contents, const std::size_t* sizes,
                       std::size_t count) {
  const std::span names = pointers_of(locations, count, "the names");
  const std::span buffers = pointers_of(contents, count, "the buffers");
  const std::span lengths = array_of(sizes, count, "the lengths");
  for (std::size_t i = 0; i < count; ++i) {
    const std::string location = std::filesystem::path(names[i]).lexically_normal().string();
    settings.external_data[location] = copy_of({buffers[i], lengths[i]});
  }
}

void append_provider(SessionSettings& /*settings*/, Text name) {
  if (name == "CPU" || name == "CPUExecutionProvider") return;
  fail(ErrorCode::unsupported,
       R"(the provider "{}" is not implemented; choose a GPU with FALCONET_DEVICE)", name);
}

void terminate_runs(RunSettings& settings) {
  settings.cancel.cancel();
}

void allow_runs(RunSettings& settings) {
  settings.cancel.reset();
}

template <int RunSettings::* member>
void get_run_number(const RunSettings& settings, int& number) {
  number = settings.*member;
}

void get_run_tag(const RunSettings& settings, const char*& tag) {
  tag = settings.tag.c_str();
}

const char* get_run_entry(const RunSettings* settings, const char* key) noexcept {
  if (settings == nullptr || key == nullptr) return nullptr;
  const auto found = settings->entries.find(std::string_view(key));
  return found != settings->entries.end() ? found->second.c_str() : nullptr;
}

}  // namespace

Logger SessionSettings::logger() const {
  Logger logger = current_environment().logger;
  if (log_threshold >= 0) logger.threshold = static_cast<Severity>(log_threshold);
  if (!log_id.empty()) logger.id = log_id;
  if (log_function != nullptr) {
    logger.function = log_function;
    logger.context = log_context;
  }
  return logger;
}

Entries session_option_entries() {
  using Settings = SessionSettings;
  return {
      entry<"CreateSessionOptions", create<Settings>>(),
      entry<"CloneSessionOptions", clone_settings>(),
      plain_entry("ReleaseSessionOptions", release<Settings>),
      entry<"SetIntraOpNumThreads", set_number<Settings, &Settings::threads>>(),
      entry<"DisablePerSessionThreads", set_flag<&Settings::uses_global_threads, true>>(),
      entry<"AddFreeDimensionOverride", fix_axis<&Settings::sizes_by_denotation>>(),
      entry<"AddFreeDimensionOverrideByName", fix_axis<&Settings::sizes_by_name>>(),
      entry<"AddSessionConfigEntry", add_entry<Settings>>(),
      entry<"HasSessionConfigEntry", has_session_entry>(),
      entry<"GetSessionConfigEntry", get_session_entry>(),
      entry<"AddExternalInitializersFromFilesInMemory", add_external_data>(),
      entry<"SessionOptionsAppendExecutionProvider", append_provider>(),
      entry<"SetSessionLogId", set_text<Settings, &Settings::log_id>>(),
      entry<"SetSessionLogSeverityLevel", set_number<Settings, &Settings::log_threshold>>(),
      entry<"SetUserLoggingFunction", set_log_function>(),
      entry<"EnableProfiling", set_flag<&Settings::writes_profile, true>>(),
      entry<"DisableProfiling", set_flag<&Settings::writes_profile, false>>(),
      entry<"SetOptimizedModelFilePath", set_model_destination>(),
      ignored_entry("DisableCpuMemArena"),
      ignored_entry("DisableMemPattern"),
      ignored_entry("EnableCpuMemArena"),
      ignored_entry("EnableMemPattern"),
      ignored_entry("SetDeterministicCompute"),
      ignored_entry("SetInterOpNumThreads"),
      ignored_entry("SetSessionExecutionMode"),
      ignored_entry("SetSessionGraphOptimizationLevel"),
      ignored_entry("SetSessionLogVerbosityLevel"),
  };
}

Entries run_option_entries() {
  using Settings = RunSettings;
  return {
      entry<"CreateRunOptions", create<Settings>>(),
      plain_entry("ReleaseRunOptions", release<Settings>),
      entry<"RunOptionsSetTerminate", terminate_runs>(),
      entry<"RunOptionsUnsetTerminate", allow_runs>(),
      entry<"AddRunConfigEntry", add_entry<Settings>>(),
      plain_entry("GetRunConfigEntry", get_run_entry),
      entry<"RunOptionsSetRunTag", set_text<Settings, &Settings::tag>>(),
      entry<"RunOptionsGetRunTag", get_run_tag>(),
      entry<"RunOptionsSetRunLogSeverityLevel", set_number<Settings, &Settings::log_threshold>>(),
      entry<"RunOptionsGetRunLogSeverityLevel", get_run_number<&Settings::log_threshold>>(),
      entry<"RunOptionsSetRunLogVerbosityLevel", set_number<Settings, &Settings::log_verbosity>>(),
      entry<"RunOptionsGetRunLogVerbosityLevel", get_run_number<&Settings::log_verbosity>>(),
  };
}

}  // namespace falconet::ort
