#include "core/platform/process.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <limits>
#include <numeric>
#include <set>
#include <thread>
#include <vector>

#include "core/arithmetic.h"
#include "core/fail.h"

namespace falconet::platform {
namespace {

namespace fs = std::filesystem;

constexpr Index no_limit = std::numeric_limits<Index>::max();

std::vector<int> affinity() {
  std::vector<int> cpus;
#ifdef __linux__
  cpu_set_t mask;
  if (sched_getaffinity(0, sizeof(mask), &mask) == 0) {
    for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
      if (CPU_ISSET(cpu, &mask)) cpus.push_back(cpu);
    }
    return cpus;
  }
#endif
  cpus.resize(std::thread::hardware_concurrency());
  std::iota(cpus.begin(), cpus.end(), 0);
  return cpus;
}

// Hyper-threads share one core's multipliers, which a single thread already keeps busy.
Index physical_cores(std::span<const int> cpus, const fs::path& root) {
  std::set<std::string> cores;
  for (const int cpu : cpus) {
    std::string siblings = std::to_string(cpu);
    std::ifstream(root /
                  message("sys/devices/system/cpu/cpu{}/topology/thread_siblings_list", cpu)) >>
        siblings;
    cores.insert(siblings);
  }
  return std::ssize(cores);
}

// Whole CPUs, rounded down: threads past the quota only get the process throttled.
Index quota_of(const fs::path& group) {
  Index quota = 0;
  Index period = 0;
  if (!(std::ifstream(group / "cpu.max") >> quota >> period)) {
    std::ifstream(group / "cpu.cfs_quota_us") >> quota;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? quota / period : no_limit;
}

// The tightest quota on this process's control group and its ancestors, in version 1 or 2.
Index cgroup_quota(const fs::path& root) {
  Index least = no_limit;
  std::ifstream membership(root / "proc/self/cgroup");
  std::string number;
  std::string controllers;
  std::string path;
  while (std::getline(membership, number, ':') && std::getline(membership, controllers, ':') &&
         std::getline(membership, path)) {
    fs::path group = root / "sys/fs/cgroup" / controllers;
    least = std::min(least, quota_of(group));
    for (const fs::path& part : fs::path(path).relative_path()) {
      group /= part;
      least = std::min(least, quota_of(group));
    }
  }
  return least;
}

}  // namespace

std::int64_t process_id() {
  return getpid();
}

std::string environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

int useful_thread_count() {
  return useful_thread_count(affinity(), "/");
}

int useful_thread_count(std::span<const int> allowed_cpus, const fs::path& root) {
  const Index limit = std::min(physical_cores(allowed_cpus, root), cgroup_quota(root));
  return static_cast<int>(std::max<Index>(limit, 1));
}

}  // namespace falconet::platform
