#include "core/platform/fork.h"

#include <pthread.h>

#include <atomic>
#include <cstdint>
#include <thread>

namespace falconet::platform {
namespace {

// One word counts the delays in its lower half and the forks under way in its upper half.
constexpr std::uint32_t one_fork = 1U << 16U;
constinit std::atomic<std::uint32_t> delays_and_forks = 0;

void before_fork() {
  delays_and_forks += one_fork;
  while (delays_and_forks % one_fork != 0) std::this_thread::yield();
}

void after_fork_in_parent() {
  delays_and_forks -= one_fork;
}

void after_fork_in_child() {
  delays_and_forks = 0;
}

// The C library forgets these handlers when this library is unloaded.
[[maybe_unused]] const int fork_handlers =
    pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);

}  // namespace

// A fork goes first, or busy threads could put it off for ever.
void ForkDelay::begin() {
  while (delays_and_forks++ >= one_fork) {
    --delays_and_forks;
    while (delays_and_forks >= one_fork) std::this_thread::yield();
  }
}

void ForkDelay::end() {
  --delays_and_forks;
}

}  // namespace falconet::platform
