// Checks that a build of the command can run on the board that it is about to be sent to.
#pragma once

#include <filesystem>
#include <span>
#include <string>

#include "tools/platform/board.h"
#include "tools/remote/connection.h"

namespace falconet::tools::remote {

/// A build of the command, as an ELF file.
struct Executable {
  /// Throws if the file is not one.
  explicit Executable(const std::filesystem::path& path);

  std::string name;
  platform::ElfRequirements needs;
};

/// Asks the other machine what it is, and throws if one of these cannot run there.
void check_compatibility(std::span<const Executable> executables, const Connection& connection);

}  // namespace falconet::tools::remote
