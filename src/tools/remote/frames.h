// The protocol between the user's machine and the command on a board. They may be different
// builds, so any change here needs a new version.
//
// The board runs `falconet serve --protocol VERSION`. Frames go to its standard input and come from
// its standard output. Each is a line "@falconet KIND LENGTH", with the kind as its number, and
// then that many bytes.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace falconet::tools::remote {

inline constexpr int protocol_version = 1;

enum class FrameKind : std::uint8_t {
  // To the board.
  file,      ///< The path of a file to make.
  data,      ///< The next part of that file.
  argument,  ///< The next argument of the command line.
  start,     ///< All files and arguments have been sent.
  // From the board.
  heartbeat,  ///< Once a second, with any new line of progress.
  result,     ///< A line.
  note,       ///< A line.
  saved,      ///< A report's name, a zero byte, and its content.
  error,      ///< The last: the code as a number, a zero byte, the node, another, and the message.
  status,     ///< The last: the exit status as a number.
};

struct Frame {
  FrameKind kind;
  std::string content;
};

std::string encode_frame(FrameKind kind, std::string_view content);

/// Reassembles frames from a byte stream. It skips what lies between them, such as a login banner.
class FrameReader {
 public:
  void add(std::string_view bytes) { received_.append(bytes); }
  /// Nothing until more has been added.
  std::optional<Frame> next();

 private:
  std::string received_;
};

}  // namespace falconet::tools::remote
