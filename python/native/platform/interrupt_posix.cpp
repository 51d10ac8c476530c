#include "interrupt.h"

#include <csignal>

namespace falconet::python {
namespace {

const CancelToken token;
struct sigaction python_action;

void on_interrupt(int signal) {
  // Python hears first, so that its handler is due by the time that the run returns.
  python_action.sa_handler(signal);
  token.cancel();
}

}  // namespace

const CancelToken& interrupt_token() {
  return token;
}

InterruptScope::InterruptScope() {
  struct sigaction present{};
  sigaction(SIGINT, nullptr, &present);
  // The hook is still there if another thread forked this process during the main thread's run.
  if (present.sa_handler != on_interrupt) python_action = present;
  // An ignored or fatal signal needs no help, and Python installs no three-argument handler.
  hooked_ = python_action.sa_handler != SIG_IGN && python_action.sa_handler != SIG_DFL &&
            (python_action.sa_flags & SA_SIGINFO) == 0;
  if (!hooked_) return;
  struct sigaction hook = python_action;
  hook.sa_handler = on_interrupt;
  sigaction(SIGINT, &hook, nullptr);
}

InterruptScope::~InterruptScope() {
  if (hooked_) sigaction(SIGINT, &python_action, nullptr);
}

}  // namespace falconet::python
