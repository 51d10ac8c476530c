// Faults in many pages with one system call.
#pragma once

#include <cstddef>
#include <span>

namespace falconet::platform {

/// For fresh memory that is about to be written in full. Where pages are small, this saves a third
/// of their cost. It does nothing before Linux 5.14.
void prefault(std::span<std::byte> bytes);

}  // namespace falconet::platform
