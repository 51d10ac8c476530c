// Starts a worker, and connects it to its supervisor by a stream and by shared memory.
#pragma once

#include <chrono>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tools/measure/worker_protocol.h"
#include "tools/platform/child_process.h"
#include "tools/platform/stream.h"

namespace falconet::tools {

/// Lines of text over a stream.
class LineChannel {
 public:
  explicit LineChannel(platform::Stream stream = {}) : stream_(std::move(stream)) {}

  /// The text must include its line breaks. If the other side is gone, `receive` finds out.
  void send(std::string_view text) const { stream_.write_all(text); }

  /// The next line, or nothing if the other side is gone or stays silent for `timeout`.
  std::optional<std::string> receive(std::optional<std::chrono::milliseconds> timeout = {});

  bool is_closed() const { return is_closed_; }

 private:
  platform::Stream stream_;
  std::string received_;
  bool is_closed_ = false;
};

std::shared_ptr<WorkerProgress> map_worker_progress(const platform::Handle& shared_memory);

/// A child process with the handles that a worker expects.
class WorkerProcess {
 public:
  WorkerProcess(const std::filesystem::path& program, std::vector<std::string> arguments);

  platform::ChildProcess& process() { return *process_; }
  LineChannel& channel() { return channel_; }
  const WorkerProgress& progress() const { return *progress_; }

 private:
  LineChannel channel_;
  std::shared_ptr<WorkerProgress> progress_;
  std::optional<platform::ChildProcess> process_;
};

}  // namespace falconet::tools
