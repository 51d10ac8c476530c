// Keeps a session to one call at a time, and lets the child of a fork tell that a call was cut off.
#pragma once

#include <atomic>
#include <cstdint>

#include "core/fail.h"
#include "core/platform/process.h"

namespace falconet {

class ExclusiveAccess {
 public:
  /// Lasts for one call.
  class Scope {
   public:
    /// Throws if another call of this process is under way.
    explicit Scope(ExclusiveAccess& access) : process_(access.process_) {
      const std::int64_t own = platform::process_id();
      const std::int64_t former = process_.exchange(own);
      if (former == own) {
        fail(ErrorCode::invalid_argument,
             "the session is in another call; clone it for each thread");
      }
      follows_abandoned_call_ = former != nobody;
    }
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope() { process_ = nobody; }

    bool follows_abandoned_call() const { return follows_abandoned_call_; }

   private:
    std::atomic<std::int64_t>& process_;
    bool follows_abandoned_call_;
  };

  /// Whether a fork came in the middle of a call, which in this process will therefore never end.
  bool is_abandoned() const {
    const std::int64_t process = process_;
    return process != nobody && process != platform::process_id();
  }

 private:
  static constexpr std::int64_t nobody = 0;

  std::atomic<std::int64_t> process_ = nobody;  // Of the call under way.
};

}  // namespace falconet
