#include "core/team.h"

#include <gtest/gtest.h>

#include "core/platform/process.h"
#include "falconet/error.h"
#include "support/scratch_folder.h"

namespace falconet {
namespace {

TEST(Team, RunsEachTaskOnceWhetherItsWorkersSpinOrSleep) {
  Team team(4);
  for (Index job = 0; job < 600; ++job) {
    if (job % 100 == 0) std::this_thread::sleep_for(std::chrono::milliseconds(3));
    std::vector<int> visits(static_cast<std::size_t>(job % 23));
    team.run(std::ssize(visits), [&](Index task, int) { ++visits[static_cast<std::size_t>(task)]; },
             {});
    ASSERT_EQ(visits, std::vector<int>(visits.size(), 1));
  }
}

TEST(Team, StopsBetweenTasksOnceCancelled) {
  for (const int size : {1, 3}) {
    Team team(size);
    const RunOptions options{.cancel = CancelToken()};
    std::atomic<int> done = 0;
    const auto cancelling_task = [&](Index, int) {
      options.cancel->cancel();
      ++done;
    };
    EXPECT_THROW(team.run(1000, cancelling_task, Deadline(options)), Error);
    EXPECT_LE(done, size);
  }
}

TEST(UsefulThreads, CountCoresRatherThanHyperThreads) {
  const testing::ScratchFolder root;
  for (const int cpu : {0, 1, 2, 3}) {
    root.write(
        "sys/devices/system/cpu/cpu" + std::to_string(cpu) + "/topology/thread_siblings_list",
        cpu % 2 == 0 ? "0,2\n" : "1,3\n");
  }
  EXPECT_EQ(platform::useful_thread_count(std::array{0, 1, 2, 3}, root.path()), 2);
  EXPECT_EQ(platform::useful_thread_count(std::array{0, 2}, root.path()), 1);
}

TEST(UsefulThreads, StayWithinTheTightestQuotaOfEitherCgroupVersion) {
  const std::array cpus = {0, 1, 2, 3, 4, 5, 6, 7};
  const testing::ScratchFolder root;
  EXPECT_EQ(platform::useful_thread_count(cpus, root.path()), 8);
  root.write("proc/self/cgroup", "0::/outer/inner\n");
  root.write("sys/fs/cgroup/outer/inner/cpu.max", "max 100000\n");
  root.write("sys/fs/cgroup/outer/cpu.max", "350000 100000\n");
  EXPECT_EQ(platform::useful_thread_count(cpus, root.path()), 3);
  root.write("proc/self/cgroup", "4:cpu,cpuacct:/job\n");
  root.write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "50000\n");
  root.write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n");
  EXPECT_EQ(platform::useful_thread_count(cpus, root.path()), 1);
}

}  // namespace
}  // namespace falconet
