#include "files/file.h"

#include <array>
#include <cerrno>
#include <fstream>
#include <system_error>

#include "core/limits.h"

namespace falconet::files {
namespace {

[[noreturn]] void fail_to(std::string_view verb, const std::filesystem::path& path) {
  const std::string reason = std::generic_category().message(errno);
  fail(ErrorCode::io, "cannot {} {}: {}", verb, path.string(), reason);
}

}  // namespace

std::string read_file(const std::filesystem::path& path) {
  // By chunks, since pipes and the files of /proc do not know their size.
  std::ifstream stream(path, std::ios::binary);
  std::string content;
  std::array<char, 1 << 16> chunk;
  while (stream.read(chunk.data(), chunk.size()) || stream.gcount() > 0) {
    check_memory_limit(std::ssize(content));  // A pipe or a device may never end.
    content.append(chunk.data(), stream.gcount());
  }
  if (!stream.eof()) fail_to("read", path);
  return content;
}

void write_file(const std::filesystem::path& path, std::string_view content) {
  std::error_code reported_by_the_stream;
  std::filesystem::create_directories(path.parent_path(), reported_by_the_stream);
  std::ofstream stream(path, std::ios::binary);
  if (!stream) fail_to("write", path);
  stream << content;
  stream.close();
  if (!stream) fail_to("write", path);
}

}  // namespace falconet::files
