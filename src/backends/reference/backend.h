// The reference loops as a device, and as routines that another host back end can borrow.
#pragma once

#include <memory>

#include "backends/host/host_backend.h"
#include "backends/host/routine.h"

namespace falconet::reference {

std::shared_ptr<const HostBackend> make_backend();

/// Runs a step through `compute`, with any layouts.
RoutinePtr make_routine(const Program& program, const Step& step, const CompileContext& context);

}  // namespace falconet::reference
