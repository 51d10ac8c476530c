#include "core/platform/pages.h"

#include <sys/mman.h>
#include <unistd.h>

namespace falconet::platform {
namespace {

std::size_t page_bytes() {
  return static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
}

std::size_t distance_to_multiple(std::size_t value, std::size_t multiple) {
  return (multiple - value % multiple) % multiple;
}

// A block's last huge page is completed if that adds little, since it is far quicker to fault in.
std::size_t mapped_bytes(std::size_t bytes) {
  const std::size_t missing = distance_to_multiple(bytes, huge_page_bytes);
  return bytes + (bytes >= huge_page_bytes && missing <= huge_page_bytes / 4
                      ? missing
                      : distance_to_multiple(bytes, page_bytes()));
}

}  // namespace

std::uint64_t installed_memory() {
  return static_cast<std::uint64_t>(sysconf(_SC_PHYS_PAGES)) * page_bytes();
}

void* allocate_pages(std::size_t bytes) {
  const std::size_t slack = bytes >= huge_page_bytes ? huge_page_bytes : 0;
  bytes = mapped_bytes(bytes);
  void* mapped =
      mmap(nullptr, bytes + slack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) return nullptr;
  if (slack == 0) return mapped;

  // Only aligned ranges can become huge pages, so start on a boundary and return the rest.
  const std::size_t lead =
      distance_to_multiple(reinterpret_cast<std::uintptr_t>(mapped), huge_page_bytes);
  std::byte* block = static_cast<std::byte*>(mapped) + lead;
  if (lead > 0) munmap(mapped, lead);
  munmap(block + bytes, slack - lead);
  madvise(block, bytes, MADV_HUGEPAGE);
  return block;
}

void* allocate_sparse_pages(std::size_t bytes) {
  void* mapped = mmap(nullptr, mapped_bytes(bytes), PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (mapped == MAP_FAILED) return nullptr;
  madvise(mapped, mapped_bytes(bytes), MADV_NOHUGEPAGE);
  return mapped;
}

void free_pages(void* block, std::size_t bytes) {
  munmap(block, mapped_bytes(bytes));
}

void prefault(std::span<std::byte> bytes) {
  constexpr int populate_write = 23;      // MADV_POPULATE_WRITE, which older headers lack.
  constexpr std::size_t least_pages = 4;  // Fewer do not repay the call.
  const std::size_t page = page_bytes();
  if (bytes.size() < least_pages * page) return;
  const std::size_t lead = reinterpret_cast<std::uintptr_t>(bytes.data()) % page;
  madvise(bytes.data() - lead, bytes.size() + lead, populate_write);
}

void keep_pages_small(std::span<std::byte> bytes) {
  madvise(bytes.data(), bytes.size(), MADV_NOHUGEPAGE);
}

}  // namespace falconet::platform
