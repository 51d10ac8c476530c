// The systems that --remote reaches, Linux and Android: their folders and their ELF executables.
// None of this depends on the system that sends the job.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace falconet::platform {

/// Folders from which a board's shell may run programs. Linux's /tmp is often in memory, and may
/// forbid that.
inline constexpr std::string_view linux_scratch_folder = "/var/tmp";
inline constexpr std::string_view android_scratch_folder = "/data/local/tmp";

/// The values of ELF's e_machine that Falconet runs on. A file may have any other.
enum class ElfMachine : std::uint16_t { arm = 40, x86_64 = 62, aarch64 = 183 };

/// What an executable needs of a system.
struct ElfRequirements {
  ElfMachine machine{};
  /// The dynamic loader's path, which tells glibc from musl and Android. Empty if it is static.
  std::string loader;

  bool is_for_android() const { return loader.starts_with("/system/"); }
};

/// Takes a file's content. Throws unless it is a little-endian ELF file.
ElfRequirements read_elf(std::string_view file);

}  // namespace falconet::platform
