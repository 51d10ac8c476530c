#include "tools/platform/machine.h"

#include <sys/utsname.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <thread>

#include "core/fail.h"
#include "tools/console/text.h"

namespace falconet::platform {
namespace {

// The value on the first "key: value" line of a file in /proc, or the empty string.
std::string field(const char* path, std::string_view key) {
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    const std::size_t colon = line.find_first_not_of(" \t", key.size());
    if (!line.starts_with(key) || colon == std::string::npos || line[colon] != ':') continue;
    return line.substr(std::min(line.find_first_not_of(" \t", colon + 1), line.size()));
  }
  return {};
}

std::string cpu_field(std::string_view key) {
  return field("/proc/cpuinfo", key);
}

std::int64_t bytes_field(const char* path, std::string_view key) {
  const std::string text = field(path, key);  // Such as "4096 kB".
  return tools::parse_count<std::int64_t>(text.substr(0, text.find(' '))).value_or(0) * 1024;
}

std::string cpu_name() {
  // A virtual machine's name for its CPU is vague and Arm's have none, so the numbers go with it.
  if (const std::string part = cpu_field("CPU part"); !part.empty()) {
    return message("Arm (implementer {}, part {})", cpu_field("CPU implementer"), part);
  }
  return message("{} (family {}, model {})", cpu_field("model name"), cpu_field("cpu family"),
                 cpu_field("model"));
}

}  // namespace

Machine this_machine() {
  utsname names{};
  uname(&names);
  return {.cpu = cpu_name(),
          .system = message("{} {} {}", names.sysname, names.release, names.machine),
          .logical_cores = static_cast<int>(std::thread::hardware_concurrency()),
          .memory_bytes = bytes_field("/proc/meminfo", "MemTotal")};
}

std::vector<std::string> cpu_feature_names() {
  return tools::split(cpu_field("flags") + cpu_field("Features"),
                      ' ');  // x86 has one, Arm the other.
}

std::optional<double> temperature() {
  std::optional<double> hottest;
  std::error_code unreadable;
  for (const auto& zone : std::filesystem::directory_iterator("/sys/class/thermal", unreadable)) {
    double millidegrees = 0;
    if (std::ifstream(zone.path() / "temp") >> millidegrees) {
      hottest = std::max(hottest, std::optional(millidegrees / 1000));
    }
  }
  return hottest;
}

std::int64_t peak_memory_bytes() {
  // getrusage would also count what the parent held when it started this process.
  return bytes_field("/proc/self/status", "VmHWM");
}

}  // namespace falconet::platform
