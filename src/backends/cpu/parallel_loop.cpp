#include "backends/cpu/parallel_loop.h"

namespace falconet::cpu {
namespace {

// A smaller task does not repay waking a worker and moving its data between caches.
constexpr double least_task_cycles = 2.5e3;
// The deadline is checked between tasks, so none should take more than some 10 ms.
constexpr double most_task_cycles = 3e7;
// Spare tasks balance the load when a thread is slow or late. They must be longer, since the thread
// that steals one has to pull its data from another core.
constexpr Index tasks_per_thread = 4;
constexpr double least_spare_task_cycles = 2e4;

}  // namespace

Index task_count(double cycles, int threads) {
  const Index busy_threads =
      std::clamp<Index>(static_cast<Index>(cycles / least_task_cycles), 1, threads);
  const Index most_tasks = threads == 1 ? 1 : threads * tasks_per_thread;
  Index tasks =
      std::clamp(static_cast<Index>(cycles / least_spare_task_cycles), busy_threads, most_tasks);
  if (tasks > threads) tasks -= tasks % threads;
  return std::max(tasks, static_cast<Index>(cycles / most_task_cycles));
}

}  // namespace falconet::cpu
