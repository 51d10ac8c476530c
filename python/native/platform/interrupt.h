// Lets Ctrl-C stop a run. Python acts on a signal only between bytecodes, so by itself it would
// wait for the run to end.
#pragma once

#include "falconet/run_options.h"

namespace falconet::python {

/// The token that Ctrl-C sets while an InterruptScope lives. It serves the main thread's runs.
const CancelToken& interrupt_token();

/// Hooks SIGINT, and passes it on to Python. For the main thread only.
class InterruptScope {
 public:
  InterruptScope();
  ~InterruptScope();
  InterruptScope(const InterruptScope&) = delete;
  InterruptScope& operator=(const InterruptScope&) = delete;

 private:
  bool hooked_ = false;
};

}  // namespace falconet::python
