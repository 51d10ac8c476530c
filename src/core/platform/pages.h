// Memory straight from the operating system: fresh pages, and mapped files.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>

#include "falconet/model.h"

namespace falconet::platform {

inline constexpr std::size_t huge_page_bytes = std::size_t{2} << 20U;

/// The machine's physical memory, in bytes.
std::uint64_t installed_memory();

/// Gives null when the system has no more. Large blocks ask for huge pages.
void* allocate_pages(std::size_t bytes);
void free_pages(void* block, std::size_t bytes);

/// Maps a file for reading. Throws ErrorCode::io with the system's reason and without the path.
Bytes map_file(const std::filesystem::path& path);
Bytes map_file(int descriptor, std::uint64_t offset, std::uint64_t length);

/// Lets the system drop the pages of a mapped file under `bytes`. They come back when read again.
void release_mapped_pages(std::span<const std::byte> bytes);

}  // namespace falconet::platform
