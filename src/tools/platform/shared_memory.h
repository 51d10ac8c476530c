// Memory that a process shares with its child.
#pragma once

#include <cstddef>
#include <memory>

#include "tools/platform/handle.h"

namespace falconet::platform {

/// A new block of zeros, whose handle can be passed to a child process.
Handle create_shared_memory(std::size_t bytes);

/// Maps the block for reading and writing. The mapping may outlive the handle.
std::shared_ptr<void> map_shared_memory(const Handle& block, std::size_t bytes);

}  // namespace falconet::platform
