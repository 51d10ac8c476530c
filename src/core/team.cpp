#include "core/team.h"

#include <algorithm>
#include <chrono>
#include <system_error>

#include "core/fail.h"

namespace falconet {
namespace {

using namespace std::chrono_literals;

// Waking a thread takes some 50 µs. Within a run, spinning bridges the serial steps. Between runs
// it only bridges back-to-back calls, so that the CPU time of a camera loop follows its work.
constexpr auto spin_within_run = 1ms;
constexpr auto spin_between_runs = 50us;

// A worker visits its own partition and steals from the next three. The caller steals from all.
constexpr int partitions_per_worker = 4;

// Spins between reads of the clock, or before yielding the core to a thread that was preempted.
constexpr int spins_per_round = 256;

}  // namespace

Team::Team(const ThreadPlacement& placement)
    : placement_(placement), partitions_(static_cast<std::size_t>(placement.threads())) {
  if (size() > 1) serial_ = std::make_unique<Team>(1);
  workers_.reserve(partitions_.size());
  try {
    for (int thread = 1; thread < size(); ++thread) {
      workers_.emplace_back([this, thread] { worker_loop(thread); });
    }
  } catch (const std::system_error& error) {
    stop_workers();
    fail(ErrorCode::out_of_memory, "cannot start {} threads: {}", size(), error.what());
  } catch (...) {
    stop_workers();
    throw;
  }
}

Team::~Team() {
  stop_workers();
}

void Team::stop_workers() {
  stopping_.store(true);
  wake_sleepers();
  for (std::thread& worker : workers_) worker.join();
}

void Team::run(Index count, Task task, const Deadline& deadline) {
  if (count <= 1 || workers_.empty()) {
    for (Index index = 0; index < count; ++index) {
      deadline.check();
      task(index, 0);
    }
    return;
  }
  const platform::Subnormals subnormals = platform::subnormals();
  for (int thread = size(); thread-- > 0;) {
    Partition& partition = partitions_[static_cast<std::size_t>(thread)];
    const Range range = placement_.partition(count, thread);
    if (range.size() == 0) continue;
    partition.end = range.end;
    partition.task = task;
    partition.deadline = &deadline;
    partition.subnormals = subnormals;
    partition.unfinished.store(range.size(), std::memory_order_relaxed);
    partition.unclaimed.store(range.size(), std::memory_order_release);
  }
  wake_sleepers();
  work(0);

  for (const Partition& partition : partitions_) {
    for (unsigned spins = 1; partition.unfinished.load(std::memory_order_acquire) != 0; ++spins) {
      platform::relax();
      if (spins % spins_per_round == 0) std::this_thread::yield();
    }
  }
  if (abandoned_.load(std::memory_order_relaxed)) {
    abandoned_.store(false, std::memory_order_relaxed);
    deadline.throw_expired();
  }
}

void Team::wake_sleepers() {
  // A read-modify-write, so that a worker which goes to sleep later sees all earlier writes.
  if (sleepers_.fetch_add(0) == 0) return;
  {
    const std::scoped_lock lock(mutex_);
    ++wakeups_;
  }
  wake_.notify_all();
}

int Team::partitions_to_visit(int thread) const {
  // A little core that took a job's last task would keep the big ones waiting.
  if (thread >= placement_.primary.threads) return 1;
  if (thread == 0 || placement_.secondary.threads > 0) return size();
  // If every worker visited every partition, the cost would grow with the square of the team.
  return std::min(size(), partitions_per_worker);
}

void Team::work(int thread) {
  const Partition& own = partitions_[static_cast<std::size_t>(thread)];
  const int visits = partitions_to_visit(thread);
  for (int visit = 0; visit < visits; ++visit) {
    work_on(partitions_[static_cast<std::size_t>((thread + visit) % size())], thread);
    if (own.unclaimed.load(std::memory_order_relaxed) > 0) return;  // The next job has begun.
  }
}

// A thread that was preempted may find a later job here than the one that it came for. Taking a
// task of that job is just as good.
void Team::work_on(Partition& partition, int thread) {
  Index finished = 0;
  Index unclaimed = partition.unclaimed.load(std::memory_order_relaxed);
  while (unclaimed > 0) {
    if (!partition.unclaimed.compare_exchange_weak(
            unclaimed, unclaimed - 1, std::memory_order_acquire, std::memory_order_relaxed)) {
      continue;
    }
    if (partition.deadline->has_passed()) {
      abandoned_.store(true, std::memory_order_relaxed);
    } else {
      const platform::SubnormalScope mode(partition.subnormals);
      (*partition.task)(partition.end - unclaimed, thread);  // NOLINT(*-unchecked-optional-access)
    }
    ++finished;
    --unclaimed;
  }
  if (finished > 0) partition.unfinished.fetch_sub(finished, std::memory_order_release);
}

// May return when no task is left, since other threads can steal them first.
void Team::wait_for_tasks(const Partition& partition) {
  const auto is_needed = [&] {
    return partition.unclaimed.load(std::memory_order_relaxed) > 0 || stopping_.load();
  };
  const auto idle_since = std::chrono::steady_clock::now();
  while (true) {
    for (int spin = 0; spin < spins_per_round; ++spin) {
      if (is_needed()) return;
      platform::relax();
    }
    const bool expected = jobs_expected_.load(std::memory_order_relaxed);
    const auto spin_time = expected ? spin_within_run : spin_between_runs;
    if (std::chrono::steady_clock::now() - idle_since > spin_time) break;
    std::this_thread::yield();
  }
  std::unique_lock lock(mutex_);
  sleepers_.fetch_add(1);
  wake_.wait(lock, [&, known = wakeups_] { return wakeups_ != known || is_needed(); });
  sleepers_.fetch_sub(1);
}

void Team::worker_loop(int thread) {
  const bool is_primary = thread < placement_.primary.threads;
  const platform::ScopedAffinity affinity(is_primary ? placement_.primary.affinity
                                                     : placement_.secondary.affinity);
  while (!stopping_.load()) {
    wait_for_tasks(partitions_[static_cast<std::size_t>(thread)]);
    work(thread);
  }
}

}  // namespace falconet
