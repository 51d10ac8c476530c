// What `bench`, `profile` and `compare` time again and again.
#pragma once

#include <chrono>

#include "falconet/session.h"

namespace falconet::tools {

class Stopwatch {
 public:
  double milliseconds() const {
    return std::chrono::duration<double, std::milli>(Clock::now() - began_).count();
  }

 private:
  using Clock = std::chrono::steady_clock;

  Clock::time_point began_ = Clock::now();
};

struct Timing {
  double milliseconds = 0;
  double planning_milliseconds = 0;  ///< A part of `milliseconds`.
  double set_up_milliseconds = 0;    ///< Came before them, unseen by the observer.
};

class Workload {
 public:
  virtual ~Workload() = default;

  /// Does the work once. The observer may be null.
  virtual Timing time(RunObserver* observer) = 0;
  virtual SessionReport report() const = 0;

 protected:
  double planning_milliseconds_so_far() const {
    return std::chrono::duration<double, std::milli>(report().planning_time).count();
  }
};

}  // namespace falconet::tools
