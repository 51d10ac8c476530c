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

// A worker that finishes its own share helps with this many less one. The caller helps with all.
constexpr int shares_per_worker = 4;

// Spins between looks at the clock, or before offering the core to a thread that lost its own.
constexpr int spins_per_round = 256;

}  // namespace

Team::Team(const Seating& seating)
    : seating_(seating), shares_(static_cast<std::size_t>(seating.threads())) {
  if (size() > 1) alone_ = std::make_unique<Team>(1);
  workers_.reserve(shares_.size());
  try {
    for (int thread = 1; thread < size(); ++thread) {
      workers_.emplace_back([this, thread] { serve(thread); });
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
    Share& share = shares_[static_cast<std::size_t>(thread)];
    const Range range = seating_.share(count, thread);
    if (range.size() == 0) continue;
    share.end = range.end;
    share.task = task;
    share.deadline = &deadline;
    share.subnormals = subnormals;
    share.unfinished.store(range.size(), std::memory_order_relaxed);
    share.untaken.store(range.size(), std::memory_order_release);
  }
  wake_sleepers();
  work(0);

  for (const Share& share : shares_) {
    for (unsigned spins = 1; share.unfinished.load(std::memory_order_acquire) != 0; ++spins) {
      platform::relax();
      if (spins % spins_per_round == 0) std::this_thread::yield();
    }
  }
  if (abandoned_.load(std::memory_order_relaxed)) {
    abandoned_.store(false, std::memory_order_relaxed);
    deadline.give_up();
  }
}

void Team::wake_sleepers() {
  // This is a write, so a worker that falls asleep after it sees what came before it.
  if (sleepers_.fetch_add(0) == 0) return;
  {
    const std::scoped_lock lock(mutex_);
    ++wakings_;
  }
  wake_.notify_all();
}

int Team::shares_to_visit(int thread) const {
  // A little core that took a job's last task would keep the big ones waiting.
  if (thread >= seating_.leading.threads) return 1;
  if (thread == 0 || seating_.trailing.threads > 0) return size();
  // Were all to look at every share, the looking would grow with the square of the team.
  return std::min(size(), shares_per_worker);
}

void Team::work(int thread) {
  const Share& own = shares_[static_cast<std::size_t>(thread)];
  const int turns = shares_to_visit(thread);
  for (int turn = 0; turn < turns; ++turn) {
    work_on(shares_[static_cast<std::size_t>((thread + turn) % size())], thread);
    if (own.untaken.load(std::memory_order_relaxed) > 0) return;  // The next job has begun.
  }
}

// A thread that was held up may find a later job here than the one that it came for. Taking a task
// of that job is just as good.
void Team::work_on(Share& share, int thread) {
  Index finished = 0;
  Index untaken = share.untaken.load(std::memory_order_relaxed);
  while (untaken > 0) {
    if (!share.untaken.compare_exchange_weak(untaken, untaken - 1, std::memory_order_acquire,
                                             std::memory_order_relaxed)) {
      continue;
    }
    if (share.deadline->has_passed()) {
      abandoned_.store(true, std::memory_order_relaxed);
    } else {
      const platform::SubnormalScope mode(share.subnormals);
      (*share.task)(share.end - untaken, thread);  // NOLINT(*-unchecked-optional-access)
    }
    ++finished;
    --untaken;
  }
  if (finished > 0) share.unfinished.fetch_sub(finished, std::memory_order_release);
}

// May return without any, since others can take them first.
void Team::wait_for_tasks(const Share& share) {
  const auto is_called = [&] {
    return share.untaken.load(std::memory_order_relaxed) > 0 || stopping_.load();
  };
  const auto idle_since = std::chrono::steady_clock::now();
  while (true) {
    for (int spin = 0; spin < spins_per_round; ++spin) {
      if (is_called()) return;
      platform::relax();
    }
    const bool expected = jobs_expected_.load(std::memory_order_relaxed);
    const auto patience = expected ? spin_within_run : spin_between_runs;
    if (std::chrono::steady_clock::now() - idle_since > patience) break;
    std::this_thread::yield();
  }
  std::unique_lock lock(mutex_);
  sleepers_.fetch_add(1);
  wake_.wait(lock, [&, known = wakings_] { return wakings_ != known || is_called(); });
  sleepers_.fetch_sub(1);
}

void Team::serve(int thread) {
  const platform::Confinement seat(thread < seating_.leading.threads ? seating_.leading.cpus
                                                                     : seating_.trailing.cpus);
  while (!stopping_.load()) {
    wait_for_tasks(shares_[static_cast<std::size_t>(thread)]);
    work(thread);
  }
}

}  // namespace falconet
