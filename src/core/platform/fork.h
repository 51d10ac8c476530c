// Keeps `fork` from copying shared state while another thread is changing it.
//
// The child has only the thread that forked, so a lock that any other held would stay locked.
#pragma once

#include <mutex>

namespace falconet::platform {

/// While one lives, a `fork` on another thread waits. Hold it briefly, never inside another, and
/// never across a call to the user's code.
///
/// A function's static variable is initialized under a lock, so one of these goes before it.
class ForkDelay {
 public:
  ForkDelay() { begin(); }
  ForkDelay(const ForkDelay&) = delete;
  ForkDelay& operator=(const ForkDelay&) = delete;
  ~ForkDelay() { end(); }

 private:
  friend class ForkSafeMutex;

  static void begin();
  static void end();
};

/// A mutex that the child of a fork always finds unlocked. Holding it is a ForkDelay.
class ForkSafeMutex {
 public:
  void lock() {
    ForkDelay::begin();
    mutex_.lock();
  }

  void unlock() {
    mutex_.unlock();
    ForkDelay::end();
  }

 private:
  std::mutex mutex_;
};

}  // namespace falconet::platform
