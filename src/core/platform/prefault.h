// Controls how fresh pages are faulted in.
#pragma once

#include <cstddef>
#include <span>

namespace falconet::platform {

/// For fresh memory that is about to be written in full. Where pages are small, this saves a third
/// of their cost. It does nothing before Linux 5.14.
void prefault(std::span<std::byte> bytes);

/// Undoes the request for huge pages on a part of `allocate_pages` that will be little used.
void keep_pages_small(std::span<std::byte> bytes);

}  // namespace falconet::platform
