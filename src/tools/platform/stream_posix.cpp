#include "tools/platform/stream.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <vector>

#include "tools/platform/calls_posix.h"

namespace falconet::platform {

std::string Stream::read_some() const {
  std::array<char, 1 << 16> bytes;
  const ssize_t count = read(descriptor_of(handle_), bytes.data(), bytes.size());
  return count > 0 ? std::string(bytes.data(), count) : std::string();
}

// Only `send` can do without SIGPIPE, but the standard output need not be a socket.
bool Stream::write_all(std::string_view bytes) const {
  const int descriptor = descriptor_of(handle_);
  while (!bytes.empty()) {
    ssize_t sent = send(descriptor, bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (sent < 0 && errno == ENOTSOCK) sent = write(descriptor, bytes.data(), bytes.size());
    if (sent < 0 && errno != EINTR) return false;
    if (sent > 0) bytes.remove_prefix(sent);
  }
  return true;
}

std::optional<std::size_t> Stream::write_some(std::string_view bytes) const {
  const ssize_t sent =
      send(descriptor_of(handle_), bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
  if (sent >= 0) return sent;
  if (errno == EAGAIN) return 0;
  return std::nullopt;
}

StreamPair::StreamPair() {
  std::array<int, 2> ends{};
  checked(socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()), "socketpair");
  ours = Stream(Handle(ends[0]));
  theirs = Stream(Handle(ends[1]));
  // Not every POSIX system has SOCK_CLOEXEC.
  for (const int end : ends) checked(fcntl(end, F_SETFD, FD_CLOEXEC), "fcntl");
}

bool poll_streams(std::span<PolledStream> streams,
                  std::optional<std::chrono::milliseconds> timeout) {
  std::vector<pollfd> entries(streams.size());
  for (std::size_t index = 0; index < streams.size(); ++index) {
    entries[index].fd = descriptor_of(streams[index].stream.handle());
    entries[index].events =
        streams[index].event == PolledStream::Event::readable ? POLLIN : POLLOUT;
  }
  const int ready =
      poll(entries.data(), entries.size(), timeout ? static_cast<int>(timeout->count()) : -1);
  for (std::size_t index = 0; index < streams.size(); ++index) {
    streams[index].is_ready = ready > 0 && entries[index].revents != 0;
  }
  return ready > 0;
}

Stream take_standard_output() {
  Stream output(Handle::duplicate(standard_output_slot));
  dup2(STDERR_FILENO, STDOUT_FILENO);
  return output;
}

bool standard_error_is_terminal() {
  return isatty(STDERR_FILENO) != 0;
}

}  // namespace falconet::platform
