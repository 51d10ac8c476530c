// The operating system's side of running a worker: descriptors, shared memory and a process.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tools/measure/worker_protocol.h"

namespace falconet::tools {

class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept;
  ~Descriptor();

  int number() const { return number_; }

 private:
  int number_;
};

/// Lines of text over a socket.
class Channel {
 public:
  explicit Channel(Descriptor socket = Descriptor()) : socket_(std::move(socket)) {}

  /// Sends text that ends its own lines. If the other side is gone, `receive` finds out.
  void send(std::string_view text) const;

  /// The next line, or nothing if the other side is gone or stays silent for `patience`.
  std::optional<std::string> receive(std::optional<std::chrono::milliseconds> patience = {});

  bool is_closed() const { return is_closed_; }

 private:
  Descriptor socket_;
  std::string received_;
  bool is_closed_ = false;
};

std::shared_ptr<Whereabouts> map_whereabouts(int descriptor);

/// Has the system kill this process when its parent ends, however that happens.
void die_with_parent();

/// A process with the descriptors that a worker expects. It is killed when this object goes.
class ChildProcess {
 public:
  /// An empty `program` means the one that is running.
  ChildProcess(const std::filesystem::path& program, std::vector<std::string> arguments);
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;
  ~ChildProcess();

  Channel& channel() { return channel_; }
  const Whereabouts& whereabouts() const { return *whereabouts_; }

  /// Whether a signal has suspended it.
  bool is_stopped() const;

  /// Confines both main threads to the core that this one last ran on, if the system allows.
  void share_core_with(const ChildProcess& other) const;

  /// Kills it unless it has ended, and says how it ended: "was killed by signal 11 (...)".
  std::string finish();

 private:
  int reap();

  Channel channel_;
  std::shared_ptr<Whereabouts> whereabouts_;
  pid_t id_ = 0;
};

}  // namespace falconet::tools
