// The reference loops as a device, and as routines that another host back end can borrow.
#pragma once

#include <memory>

#include "backends/host/routine.h"

namespace falconet::reference {

std::shared_ptr<const Backend> make_backend();

/// Runs a step through `compute`, with any layouts.
RoutinePtr make_routine(const Program& program, const Step& step, const CompileContext& context);

}  // namespace falconet::reference
