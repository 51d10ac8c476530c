// What the bindings of sessions and generators share.
#pragma once

#include <chrono>
#include <optional>

#include "bindings.h"
#include "falconet/session.h"
#include "platform/interrupt.h"

namespace falconet::python {

template <typename Duration>
Duration from_seconds(double seconds) {
  return std::chrono::duration_cast<Duration>(std::chrono::duration<double>(seconds));
}

/// Calls `work` without the GIL, and with the options that stop it.
template <typename Work>
auto run_stoppably(std::optional<double> timeout, const CancelToken& cancel, const Work& work) {
  RunOptions options{.cancel = cancel};
  if (timeout) options.timeout = from_seconds<std::chrono::nanoseconds>(*timeout);
  std::optional<InterruptScope> interrupts;
  if (&cancel == &interrupt_token()) interrupts.emplace();
  const nb::gil_scoped_release released;
  return work(options);
}

nb::dict report_fields(const SessionReport& report);

}  // namespace falconet::python
