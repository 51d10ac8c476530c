// A caller and its worker threads, which share out the tasks of one job at a time.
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
#include "core/seating.h"

namespace falconet {

class Team {
 public:
  /// Must not throw. `thread` is below `size()`, and no two calls have the same one at once.
  using Task = FunctionRef<void(Index task, int thread)>;

  /// Starts a worker for each seat but the caller's. The caller takes its own.
  explicit Team(const Seating& seating);
  /// On any cores.
  explicit Team(int size) : Team(Seating{.leading = {size}}) {}
  Team(const Team&) = delete;
  Team& operator=(const Team&) = delete;
  ~Team();

  int size() const { return seating_.threads(); }
  const Seating& seating() const { return seating_; }

  /// Runs tasks 0 to `count - 1`, and throws if the deadline passes first. Each thread starts on
  /// its own contiguous share, so that successive layers find their rows in the same core's cache,
  /// and then helps the others. The job never waits for a worker that has not woken. All treat
  /// subnormal floats as the caller does.
  void run(Index count, Task task, const Deadline& deadline);

  /// A team without workers, for use within a task. Any number of threads may run it at once.
  Team& alone() { return alone_ ? *alone_ : *this; }

  /// While set, idle workers spin for longer before they sleep, as the next job is near.
  void expect_jobs(bool expected) { jobs_expected_.store(expected, std::memory_order_relaxed); }

 private:
  // One thread's part of the job. A line takes up to 200 ns to pass between cores, so all that a
  // worker waits for, reads and reports is in this one.
  struct alignas(memory_alignment) Share {
    std::atomic<Index> untaken{0};
    std::atomic<Index> unfinished{0};
    // These may be read only while holding a task, which keeps the job from ending.
    Index end = 0;
    std::optional<Task> task;
    const Deadline* deadline = nullptr;
    platform::Subnormals subnormals = platform::Subnormals::keep;
  };

  void serve(int thread);
  void wait_for_tasks(const Share& share);
  void work(int thread);
  void work_on(Share& share, int thread);
  int shares_to_visit(int thread) const;
  void wake_sleepers();
  void stop_workers();

  Seating seating_;
  std::vector<Share> shares_;
  std::unique_ptr<Team> alone_;
  std::atomic<bool> abandoned_{false};
  std::atomic<bool> jobs_expected_{false};
  std::atomic<bool> stopping_{false};

  alignas(memory_alignment) std::atomic<int> sleepers_{0};
  std::mutex mutex_;
  std::condition_variable wake_;
  std::uint64_t wakings_ = 0;
  std::vector<std::thread> workers_;
};

}  // namespace falconet
