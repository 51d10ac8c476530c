// Makes a written file survive a power cut.
#pragma once

#include <filesystem>
#include <system_error>

namespace falconet::platform {

/// Blocks until the file's content is on the disk.
std::error_code sync_file(const std::filesystem::path& path);

}  // namespace falconet::platform
