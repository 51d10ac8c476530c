// What the operating system grants this process.
#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>

namespace falconet::platform {

std::int64_t process_id();

/// An environment variable's value, or the empty string.
std::string environment(const char* name);

/// The threads that really help: the physical cores in the affinity mask, within the cgroup quota.
int useful_thread_count();

/// The same for the given logical CPUs, reading /sys and /proc under `root`.
int useful_thread_count(std::span<const int> allowed_cpus, const std::filesystem::path& root);

}  // namespace falconet::platform
