// Memory straight from the operating system.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace falconet::platform {

inline constexpr std::size_t huge_page_bytes = std::size_t{2} << 20U;

/// The machine's physical memory, in bytes.
std::uint64_t installed_memory();

/// Returns null when the system is out of memory. Large blocks ask for huge pages.
void* allocate_pages(std::size_t bytes);
/// Zeros, of which only the pages that are written take memory. Null if there is no room for them.
void* allocate_sparse_pages(std::size_t bytes);
void free_pages(void* block, std::size_t bytes);

/// Faults in fresh memory that is about to be written in full. Where pages are small, this saves a
/// third of their cost. It does nothing before Linux 5.14.
void prefault(std::span<std::byte> bytes);

/// Undoes the request for huge pages on a part of `allocate_pages` that will be little used.
void keep_pages_small(std::span<std::byte> bytes);

}  // namespace falconet::platform
