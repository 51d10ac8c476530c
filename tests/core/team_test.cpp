#include "core/team.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <latch>

#include "core/thread_pool.h"
#include "falconet/error.h"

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

TEST(Team, LeavesAThreadOnALittleCoreOnlyItsOwnPartition) {
  Team team(ThreadPlacement{.primary = {1}, .secondary = {1}, .secondary_speed = 0.25});
  std::vector<int> threads(10, -1);
  const auto slow_task = [&](Index task, int thread) {
    threads[static_cast<std::size_t>(task)] = thread;
    if (thread == 0) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  };
  team.run(std::ssize(threads), slow_task, {});
  EXPECT_EQ(std::count(threads.begin(), threads.begin() + 8, 0), 8);
  EXPECT_EQ(std::count(threads.begin(), threads.end(), -1), 0);
}

TEST(ThreadPool, SetsEachThreadsAffinityAndThenRestoresTheCallers) {
  const platform::CpuSet allowed = platform::affinity();
  if (allowed.count() < 2) GTEST_SKIP() << "there is only one CPU";
  platform::CpuSet first(1);
  while ((first & allowed).none()) first <<= 1;
  const platform::CpuSet others = allowed & ~first;
  ThreadPool pool;
  std::array<platform::CpuSet, 2> seen;
  {
    const ThreadPool::Lease lease(
        pool, {.primary = {1, first}, .secondary = {1, others}, .secondary_speed = 1});
    std::latch both_began(2);
    const auto task = [&](Index, int thread) {
      seen.at(static_cast<std::size_t>(thread)) = platform::affinity();
      both_began.arrive_and_wait();
    };
    lease.team().run(2, task, {});
  }
  EXPECT_EQ(seen, (std::array{first, others}));
  EXPECT_EQ(platform::affinity(), allowed);
}

}  // namespace
}  // namespace falconet
