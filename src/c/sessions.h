// What sessions and generators share in the C interface: options, reports, and one call at a time.
#pragma once

#include <memory>

#include "c/boundary.h"
#include "core/exclusive_access.h"

namespace falconet::c {

SessionOptions session_options(const falconet_session_options* options);

/// The options of one call, and the observer that they may point to.
class CallOptions final : private RunObserver {
 public:
  explicit CallOptions(const falconet_run_options* given);

  const RunOptions& get() const { return options_; }

 private:
  void step_finished(const StepInfo& step, std::chrono::nanoseconds elapsed) override;

  falconet_run_options given_;
  RunOptions options_;
};

/// What the handle of a session or a generator keeps between calls.
struct CallStorage {
  // These are kept so that a run allocates nothing,
  std::vector<Input> inputs;
  std::vector<Output> outputs;
  // and these because results point into them.
  SessionReport report;
  std::vector<falconet_fallback> fallbacks;
  std::vector<Token> reply;

  void write_report(SessionReport used, falconet_report* result);
};

/// Lends a handle's storage to one call at a time.
class CallGate {
 public:
  CallGate() = default;
  CallGate(const CallGate&) = delete;
  CallGate& operator=(const CallGate&) = delete;
  ~CallGate();

  /// Lasts for one call.
  class Scope {
   public:
    explicit Scope(CallGate& gate);
    CallStorage& storage() const;

   private:
    ExclusiveAccess::Scope in_use_;
    std::unique_ptr<CallStorage>& storage_;
  };

 private:
  ExclusiveAccess access_;
  std::unique_ptr<CallStorage> storage_;
};

}  // namespace falconet::c
