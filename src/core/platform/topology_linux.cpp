#include "core/platform/topology_linux.h"

#include <sched.h>

#include <algorithm>
#include <fstream>
#include <limits>
#include <string>
#include <thread>

#include "core/fail.h"
#include "core/platform/processor.h"

namespace falconet::platform {
namespace {

namespace fs = std::filesystem;

constexpr std::int64_t no_limit = std::numeric_limits<int>::max();

// Whole CPUs, rounded down: threads past the quota only get the process throttled.
std::int64_t quota_of(const fs::path& group) {
  std::int64_t quota = 0;
  std::int64_t period = 0;
  if (!(std::ifstream(group / "cpu.max") >> quota >> period)) {
    std::ifstream(group / "cpu.cfs_quota_us") >> quota;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? quota / period : no_limit;
}

// The tightest quota on this process's control group and its ancestors, in version 1 or 2.
int cgroup_quota(const fs::path& root) {
  std::int64_t least = no_limit;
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
  return static_cast<int>(std::max<std::int64_t>(least, 1));
}

// What sysfs says of one logical CPU. What it does not say keeps its default.
struct CpuFiles {
  std::size_t number = 0;
  std::uint64_t id = 0;
  std::size_t first_sibling = number;
  std::int64_t capacity = 0;  // The scheduler's measure of speed.
  std::int64_t kilohertz = 0;
};

CpuFiles read_cpu(std::size_t number, const fs::path& root, std::uint64_t usual_id) {
  const fs::path folder = root / message("sys/devices/system/cpu/cpu{}", number);
  const auto read = [&]<typename T>(const char* name, T& value, auto base) {
    if (T found{}; std::ifstream(folder / name) >> base >> found) value = found;
  };
  CpuFiles cpu{.number = number, .id = usual_id};
  read("regs/identification/midr_el1", cpu.id, std::hex);
  read("topology/thread_siblings_list", cpu.first_sibling, std::dec);
  read("cpu_capacity", cpu.capacity, std::dec);
  read("cpufreq/cpuinfo_max_freq", cpu.kilohertz, std::dec);
  return cpu;
}

}  // namespace

CpuSet affinity() {
  CpuSet cpus;
  if (cpu_set_t mask; sched_getaffinity(0, sizeof(mask), &mask) == 0) {
    for (std::size_t cpu = 0; cpu < cpus.size(); ++cpu) cpus[cpu] = CPU_ISSET(cpu, &mask) != 0;
    return cpus;
  }
  const std::size_t count = std::max(std::thread::hardware_concurrency(), 1U);
  return cpus.set() >> (cpus.size() - std::min(count, cpus.size()));
}

void set_affinity(const CpuSet& cpus) {
  cpu_set_t mask;
  CPU_ZERO(&mask);
  for (std::size_t cpu = 0; cpu < cpus.size(); ++cpu) {
    if (cpus[cpu]) CPU_SET(cpu, &mask);
  }
  sched_setaffinity(0, sizeof(mask), &mask);
}

Topology read_topology() {
  return read_topology(affinity(), "/", core_id());
}

Topology read_topology(const CpuSet& allowed, const fs::path& root, std::uint64_t usual_id) {
  std::vector<CpuFiles> cpus;
  for (std::size_t number = 0; number < allowed.size(); ++number) {
    if (allowed[number]) cpus.push_back(read_cpu(number, root, usual_id));
  }
  // Firmware that knows nothing of its cores gives them all the same capacity.
  const bool by_capacity = std::ranges::any_of(
      cpus, [&](const CpuFiles& cpu) { return cpu.capacity != cpus.front().capacity; });

  std::vector<Cluster> clusters;
  CpuSet counted_cores;
  for (const CpuFiles& cpu : cpus) {
    const CpuFeatures pipeline = pipeline_features(cpu.id);
    const bool in_order = pipeline.has(CpuFeature::in_order);
    // At one clock, an in-order core does about half as much.
    const std::int64_t speed = by_capacity ? cpu.capacity : cpu.kilohertz / (in_order ? 2 : 1);
    auto place = std::ranges::find_if(clusters, [&](const Cluster& other) {
      return other.speed < speed || (other.speed == speed && (other.in_order() || !in_order));
    });
    if (place == clusters.end() || place->speed != speed || place->in_order() != in_order) {
      place = clusters.insert(place, {.speed = speed, .pipeline = pipeline});
    }
    place->pipeline = place->pipeline & pipeline;
    place->cpus.set(cpu.number);
    auto is_counted = counted_cores[cpu.first_sibling % counted_cores.size()];
    if (!is_counted) ++place->cores;
    is_counted = true;
  }
  return {std::move(clusters), cgroup_quota(root)};
}

}  // namespace falconet::platform
