// What the native methods of sessions and generators share: their options and their report.
#pragma once

#include "boundary.h"

namespace falconet::java {

/// `state_pairs` is an array of each input's name and then its output's.
SessionOptions read_session_options(JNIEnv* env, jobject options, jobject state_pairs);

Local write_report(JNIEnv* env, const SessionReport& used);

/// The options of one call, and the observer that they may point to.
class CallOptions final : private RunObserver {
 public:
  CallOptions(JNIEnv* env, jobject options) : CallOptions(env, Fields(env, options)) {}

  const RunOptions& get() const { return options_; }

 private:
  CallOptions(JNIEnv* env, const Fields& given);
  void step_finished(const StepInfo& step, std::chrono::nanoseconds elapsed) override;

  JNIEnv* env_;
  Local listener_;
  RunOptions options_;
};

}  // namespace falconet::java
