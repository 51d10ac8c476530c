#include "tools/remote/compatibility.h"

#include <algorithm>
#include <array>

#include "files/file.h"
#include "tools/console/text.h"
#include "tools/platform/process_control.h"

namespace falconet::tools::remote {
namespace {

using platform::ElfMachine;

struct Architecture {
  ElfMachine machine;
  std::string_view name;
  /// How `uname -m` starts where it may run. A 64-bit Arm kernel says armv8l to a 32-bit shell.
  std::array<std::string_view, 2> hosts;
};

constexpr std::array architectures{
    Architecture{ElfMachine::aarch64, "aarch64", {"aarch64", "armv8"}},
    Architecture{ElfMachine::arm, "32-bit Arm", {"arm", "aarch64"}},
    Architecture{ElfMachine::x86_64, "x86_64", {"x86_64", "amd64"}}};

// Returns why it cannot run there, or the empty string.
std::string incompatibility_of(const Executable& executable, std::string_view machine,
                               bool has_loader) {
  const auto built =
      std::ranges::find(architectures, executable.needs.machine, &Architecture::machine);
  if (built == architectures.end()) return "it is for a processor that Falconet does not run on";
  if (std::ranges::none_of(built->hosts, [&](auto host) { return machine.starts_with(host); })) {
    return message("it is built for {}, and that machine is {}", built->name, machine);
  }
  if (has_loader) return "";
  return message("it is built for {} on {}, and that system has no {}",
                 executable.needs.is_for_android() ? "Android" : "Linux", built->name,
                 executable.needs.loader);
}

}  // namespace

Executable::Executable(const std::filesystem::path& path)
    : name(path == platform::this_program() ? "this falconet" : path.string()),
      needs(files::decode_file(path, platform::read_elf)) {}

void check_compatibility(std::span<const Executable> executables, const Connection& connection) {
  std::string answer;
  Script probe{.text = "echo; uname -m", .output = [&](std::string_view part) { answer += part; }};
  for (const Executable& executable : executables) {
    probe.text +=
        message(" && {{ test -e {}; echo $?; }}",
                shell_word(executable.needs.loader.empty() ? "/" : executable.needs.loader));
  }
  const ScriptResult result = connection.run(probe);
  // A login may print a banner before these lines, and the last one is empty.
  const std::vector<std::string> lines = split(answer, '\n');
  if (result.status != 0 || lines.size() < executables.size() + 2) {
    fail(ErrorCode::device, "{} does not say what machine it is\n{}", connection.address(),
         result.messages);
  }
  const std::span answers = std::span(lines).last(executables.size() + 2);
  for (std::size_t index = 0; index < executables.size(); ++index) {
    const std::string reason =
        incompatibility_of(executables[index], answers[0], answers[index + 1] == "0");
    if (reason.empty()) continue;
    fail(ErrorCode::invalid_argument, "{} cannot run on {}: {}. Name a build for it with --exe.",
         executables[index].name, connection.address(), reason);
  }
}

}  // namespace falconet::tools::remote
