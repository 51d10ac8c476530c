#include "tools/remote/frames.h"

#include "core/fail.h"
#include "tools/console/text.h"

namespace falconet::tools::remote {
namespace {

constexpr std::string_view frame_marker = "@falconet ";

}  // namespace

std::string encode_frame(FrameKind kind, std::string_view content) {
  return message("{}{} {}\n", frame_marker, static_cast<int>(kind), content.size()).append(content);
}

std::optional<Frame> FrameReader::next() {
  const std::size_t marker = received_.find(frame_marker);
  const std::size_t line_end = received_.find('\n', marker);
  if (line_end == std::string::npos) return std::nullopt;

  const std::string line = received_.substr(marker, line_end - marker);
  std::vector<std::string> fields = split(line, ' ');
  fields.resize(3);
  const std::optional kind = parse_count<int>(fields[1]);
  const std::optional length = parse_count<int>(fields[2]);
  if (!kind || !length || *kind > static_cast<int>(FrameKind::status)) {
    fail(ErrorCode::device, "the connection garbles what it carries: {}", quote(line));
  }
  const std::size_t end = line_end + 1 + *length;
  if (received_.size() < end) return std::nullopt;
  Frame frame{static_cast<FrameKind>(*kind), received_.substr(line_end + 1, *length)};
  received_.erase(0, end);
  return frame;
}

}  // namespace falconet::tools::remote
