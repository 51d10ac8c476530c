#include "tools/remote/server.h"

#include <cerrno>
#include <condition_variable>
#include <cstdlib>
#include <fstream>
#include <mutex>
#include <thread>

#include "core/current_error.h"
#include "tools/platform/stream.h"
#include "tools/remote/frames.h"

namespace falconet::tools::remote {
namespace {

// Seldom enough that waking the connection's daemon does not disturb the timings.
constexpr std::chrono::seconds heartbeat_interval{1};

// Sends the tool's output as frames on the standard output, with a heartbeat. Whatever a driver
// prints there goes to the standard error instead.
class RemoteConsole final : public Console {
 public:
  RemoteConsole() {
    send(FrameKind::heartbeat, "");
    heartbeat_thread_ = std::thread([this] { send_heartbeats(); });
  }
  ~RemoteConsole() override {
    std::unique_lock lock(mutex_);
    is_done_ = true;
    lock.unlock();
    done_.notify_one();
    heartbeat_thread_.join();
  }

  void save(const std::filesystem::path& path, std::string_view content) override {
    send(FrameKind::saved, message("{}{}{}", path.string(), '\0', content));
  }

  void send(FrameKind kind, std::string_view content) {
    const std::scoped_lock lock(mutex_);
    send_locked(kind, content);
  }

 private:
  void write(Line kind, std::string_view plain) override {
    const std::scoped_lock lock(mutex_);
    progress_ = kind == Line::progress ? plain : "";
    if (kind == Line::progress) return;
    send_locked(kind == Line::result ? FrameKind::result : FrameKind::note, plain);
  }

  void send_heartbeats() {
    std::unique_lock lock(mutex_);
    while (!done_.wait_for(lock, heartbeat_interval, [this] { return is_done_; })) {
      send_locked(FrameKind::heartbeat, progress_);
    }
  }

  void send_locked(FrameKind kind, std::string_view content) const {
    // With the connection gone, nobody waits for the results.
    if (!output_.write_all(encode_frame(kind, content))) {
      std::_Exit(static_cast<int>(Status::run_failed));
    }
  }

  platform::Stream output_ = platform::take_standard_output();
  std::mutex mutex_;
  std::condition_variable done_;
  bool is_done_ = false;
  std::string progress_;
  std::thread heartbeat_thread_;
};

Frame receive_frame(const platform::Stream& input, FrameReader& reader) {
  while (true) {
    if (std::optional frame = reader.next()) return std::move(*frame);
    const std::string bytes = input.read_some();
    if (bytes.empty()) fail(ErrorCode::device, "the connection ended before all files had come");
    reader.add(bytes);
  }
}

// Writes the files, and returns the command line.
std::vector<std::string> receive_job() {
  namespace fs = std::filesystem;
  const platform::Stream input(platform::Handle::duplicate(platform::standard_input_slot));
  FrameReader reader;
  std::vector<std::string> arguments;
  fs::path path;
  std::ofstream file;
  while (true) {
    const auto [kind, content] = receive_frame(input, reader);
    if (kind == FrameKind::start) return arguments;
    if (kind == FrameKind::argument) arguments.push_back(content);
    if (kind == FrameKind::data) file << content << std::flush;
    if (kind == FrameKind::file) {
      path = content;
      fs::create_directories("." / path.parent_path());
      file = std::ofstream(path, std::ios::binary);
      if (file) fs::permissions(path, fs::perms::owner_all);  // Some are programs.
    }
    if (file.fail()) {
      fail(ErrorCode::device, "cannot store {} on the remote machine: {}", path.string(),
           std::generic_category().message(errno));
    }
  }
}

}  // namespace

Status serve(int protocol, Execute execute) {
  if (protocol != protocol_version) {
    fail(ErrorCode::invalid_argument,
         "this build speaks version {} to --remote, not {}; use one release on both sides",
         protocol_version, protocol);
  }
  RemoteConsole console;
  try {
    const Status status = execute(receive_job(), console);
    console.send(FrameKind::status, std::to_string(static_cast<int>(status)));
    return status;
  } catch (...) {
    const Error error = current_error();
    console.send(FrameKind::error, message("{1}{0}{2}{0}{3}", '\0', static_cast<int>(error.code()),
                                           error.node(), error.what()));
    return status_of(error.code());
  }
}

}  // namespace falconet::tools::remote
