// Memory straight from the operating system.
#pragma once

#include <cstddef>
#include <cstdint>

namespace falconet::platform {

inline constexpr std::size_t huge_page_bytes = std::size_t{2} << 20U;

/// The machine's physical memory, in bytes.
std::uint64_t installed_memory();

/// Returns null when the system is out of memory. Large blocks ask for huge pages.
void* allocate_pages(std::size_t bytes);
/// Zeros, of which only the pages that are written take memory. Null if there is no room for them.
void* allocate_sparse_pages(std::size_t bytes);
void free_pages(void* block, std::size_t bytes);

}  // namespace falconet::platform
