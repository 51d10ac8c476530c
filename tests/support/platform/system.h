// What the tests need of the operating system.
#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <span>

namespace falconet::testing {

bool can_fork();

/// Whether the child of a process with threads can start its own. Neither qemu nor ThreadSanitizer
/// lets it.
#if defined(__aarch64__) || defined(__arm__) || defined(__SANITIZE_THREAD__)
constexpr bool child_can_start_threads = false;
#else
constexpr bool child_can_start_threads = true;
#endif

/// Forks, and gives the child's status, which is zero if `check` holds there. A hang is ended.
int status_in_child(const std::function<bool()>& check);

/// Of this process.
std::ptrdiff_t thread_count();

/// Loads a library, hands the address of one of its functions to `use`, and unloads it.
void with_library_function(const char* path, const char* name,
                           const std::function<void(void*)>& use);

/// The C library's descriptor of a file, for reading and writing.
int open_descriptor(const std::filesystem::path& path);

/// Hands a shared, writable mapping of a whole file to `use`.
void with_file_mapped(const std::filesystem::path& path, const std::function<void(char*)>& use);

std::size_t page_bytes();
/// Pages that fault when they are touched, until they are opened.
std::span<std::byte> reserve_pages(std::size_t bytes);
void open_pages(std::span<std::byte> pages);
void release_pages(std::span<std::byte> pages);

// The C library's heap, for any alignment.
void* allocate_block(std::size_t bytes, std::size_t alignment);
std::size_t size_of_block(void* block);
void free_block(void* block);

}  // namespace falconet::testing
