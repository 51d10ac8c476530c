#include "tools/platform/file_sync.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>

#include "tools/platform/calls_posix.h"

namespace falconet::platform {

std::error_code sync_file(const std::filesystem::path& path) {
  const Handle file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  return {fsync(descriptor_of(file)) == 0 ? 0 : errno, std::generic_category()};
}

}  // namespace falconet::platform
