// The watchdog: drives one worker process, and turns its hangs and crashes into reports.
#pragma once

#include <filesystem>
#include <string>

#include "tools/console/console.h"
#include "tools/measure/record.h"
#include "tools/measure/worker_process.h"
#include "tools/platform/process_control.h"
#include "tools/runner/generation.h"

namespace falconet::tools {

struct WorkerJob {
  std::string name;  ///< For the record and for progress.
  std::filesystem::path model;
  Setup setup;
  std::string hardware;  ///< What the worker must find under the device's name, if that is known.
  std::filesystem::path program = platform::this_program();  ///< A build of the command.
  TokenCounts tokens{};  ///< One part of a language model's work, or none for a plain run.
};

class Supervisor {
 public:
  /// Starts a worker, and has it load the model and run it once.
  Supervisor(const WorkerJob& job, Console& console);

  /// Does nothing once the worker has failed.
  void request(Phase phase, std::int64_t runs);

  const platform::ChildProcess& process() { return worker_.process(); }
  bool has_failed() const { return measurement_.failure.has_value(); }

  /// All that has been measured so far, or the failure.
  const Measurement& report();

 private:
  std::optional<std::string> await_reply(Phase phase, std::int64_t runs);
  void check_hardware();
  void record_crash_or_hang(Phase phase);

  std::string name_;
  std::string hardware_;
  double timeout_seconds_;
  Console& console_;
  WorkerProcess worker_;
  Measurement measurement_;
};

}  // namespace falconet::tools
