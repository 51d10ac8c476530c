#include "background.h"

#include <algorithm>
#include <deque>
#include <mutex>
#include <thread>
#include <utility>

namespace falconet::ort {
namespace {

struct JobQueue {
  std::mutex mutex;
  std::deque<std::function<void()>> jobs;
  unsigned threads = 0;
};

void drain(JobQueue& queue) {
  std::unique_lock lock(queue.mutex);
  while (!queue.jobs.empty()) {
    std::function<void()> job = std::move(queue.jobs.front());
    queue.jobs.pop_front();
    lock.unlock();
    std::exchange(job, nullptr)();
    lock.lock();
  }
  --queue.threads;
}

}  // namespace

void run_in_background(std::function<void()> job) {
  static auto* const queue = new JobQueue();  // A thread may still use it while the program exits.
  const std::scoped_lock lock(queue->mutex);
  if (queue->threads < std::max(std::thread::hardware_concurrency(), 1U)) {
    std::thread(drain, std::ref(*queue)).detach();
    ++queue->threads;
  }
  queue->jobs.push_back(std::move(job));
}

}  // namespace falconet::ort
