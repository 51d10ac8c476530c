// A team of threads, as in OpenMP: the caller and its workers run one parallel loop at a time.
#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "core/arithmetic.h"
#include "core/deadline.h"
#include "core/function_ref.h"
#include "core/memory.h"
#include "core/platform/processor.h"
#include "core/thread_placement.h"

namespace falconet {

class Team {
 public:
  /// Must not throw. `thread` is below `size()`, and no two calls have the same one at once.
  using Task = FunctionRef<void(Index task, int thread)>;

  /// The caller is thread 0. Starts a worker for each other thread of the placement.
  explicit Team(const ThreadPlacement& placement);
  /// With no affinity.
  explicit Team(int size) : Team(ThreadPlacement{.primary = {size}}) {}
  Team(const Team&) = delete;
  Team& operator=(const Team&) = delete;
  ~Team();

  int size() const { return placement_.threads(); }
  const ThreadPlacement& placement() const { return placement_; }

  /// A parallel for over tasks 0 to `count - 1`. Throws if the deadline passes first. Each thread
  /// starts on its own contiguous partition, so that successive layers find their rows in the same
  /// core's cache, and then steals work from the others. The job never waits for a worker that has
  /// not woken. Every thread takes the caller's flush-to-zero mode.
  void run(Index count, Task task, const Deadline& deadline);

  /// A team without workers, for use within a task. Any number of threads may run it at once.
  Team& serial() { return serial_ ? *serial_ : *this; }

  /// While set, idle workers spin for longer before they sleep, as the next job is near.
  void expect_jobs(bool expected) { jobs_expected_.store(expected, std::memory_order_relaxed); }

 private:
  // One thread's part of the job. A cache line takes up to 200 ns to pass between cores, so all
  // that a worker waits for, reads and reports is in one line.
  struct alignas(memory_alignment) Partition {
    std::atomic<Index> unclaimed{0};
    std::atomic<Index> unfinished{0};
    // These may be read only while holding a task, which keeps the job from ending.
    Index end = 0;
    std::optional<Task> task;
    const Deadline* deadline = nullptr;
    platform::Subnormals subnormals = platform::Subnormals::keep;
  };

  void worker_loop(int thread);
  void wait_for_tasks(const Partition& partition);
  void work(int thread);
  void work_on(Partition& partition, int thread);
  int partitions_to_visit(int thread) const;
  void wake_sleepers();
  void stop_workers();

  ThreadPlacement placement_;
  std::vector<Partition> partitions_;
  std::unique_ptr<Team> serial_;
  std::atomic<bool> abandoned_{false};
  std::atomic<bool> jobs_expected_{false};
  std::atomic<bool> stopping_{false};

  alignas(memory_alignment) std::atomic<int> sleepers_{0};
  std::mutex mutex_;
  std::condition_variable wake_;
  std::uint64_t wakeups_ = 0;
  std::vector<std::thread> workers_;
};

}  // namespace falconet
