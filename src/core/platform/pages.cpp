#include "core/platform/pages.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <limits>
#include <system_error>

#include "core/fail.h"

namespace falconet::platform {
namespace {

std::size_t page_bytes() {
  return static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
}

std::size_t distance_to_multiple(std::size_t value, std::size_t multiple) {
  return (multiple - value % multiple) % multiple;
}

[[noreturn]] void fail_with_errno(std::string_view action) {
  fail(ErrorCode::io, "cannot {} the file: {}", action, std::generic_category().message(errno));
}

std::uint64_t regular_file_size(int descriptor) {
  struct stat status{};
  if (fstat(descriptor, &status) != 0) fail_with_errno("read");
  if (S_ISDIR(status.st_mode)) fail(ErrorCode::io, "this is a folder, not a file");
  if (!S_ISREG(status.st_mode)) fail(ErrorCode::io, "this is not a regular file");
  return static_cast<std::uint64_t>(status.st_size);
}

}  // namespace

std::uint64_t installed_memory() {
  return static_cast<std::uint64_t>(sysconf(_SC_PHYS_PAGES)) * page_bytes();
}

void* allocate_pages(std::size_t bytes) {
  const std::size_t slack = bytes >= huge_page_bytes ? huge_page_bytes : 0;
  bytes += distance_to_multiple(bytes, page_bytes());
  void* mapped =
      mmap(nullptr, bytes + slack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) return nullptr;
  if (slack == 0) return mapped;

  // Only aligned stretches can become huge pages, so start on a boundary and return the rest.
  const std::size_t lead =
      distance_to_multiple(reinterpret_cast<std::uintptr_t>(mapped), huge_page_bytes);
  std::byte* block = static_cast<std::byte*>(mapped) + lead;
  if (lead > 0) munmap(mapped, lead);
  munmap(block + bytes, slack - lead);
#ifdef MADV_HUGEPAGE
  madvise(block, bytes, MADV_HUGEPAGE);
#endif
  return block;
}

void free_pages(void* block, std::size_t bytes) {
  munmap(block, bytes);
}

Bytes map_file(const std::filesystem::path& path) {
  // Without O_NONBLOCK, opening a named pipe would wait for a writer.
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) fail_with_errno("open");
  const std::unique_ptr<const int, void (*)(const int*)> closer(
      &descriptor, [](const int* open_file) { close(*open_file); });
  return map_file(descriptor, 0, regular_file_size(descriptor));
}

Bytes map_file(int descriptor, std::uint64_t offset, std::uint64_t length) {
  const std::uint64_t size = regular_file_size(descriptor);
  if (offset > size || length > size - offset) {
    fail(ErrorCode::io, "{} bytes at offset {} lie outside the file, which has {}", length, offset,
         size);
  }
  if (length > std::uint64_t{std::numeric_limits<std::ptrdiff_t>::max()}) {
    fail(ErrorCode::io, "{} bytes are more than a 32-bit process can map", length);
  }
  if (length == 0) return {};
  const auto lead = static_cast<std::size_t>(offset % page_bytes());
  const auto total = static_cast<std::size_t>(lead + length);
  void* mapped =
      mmap(nullptr, total, PROT_READ, MAP_PRIVATE, descriptor, static_cast<off_t>(offset - lead));
  if (mapped == MAP_FAILED) fail_with_errno("map");
  return {{static_cast<const std::byte*>(mapped) + lead, total - lead},
          std::shared_ptr<void>(mapped, [total](void* start) { munmap(start, total); })};
}

void release_mapped_pages(std::span<const std::byte> bytes) {
  const std::size_t lead = reinterpret_cast<std::uintptr_t>(bytes.data()) % page_bytes();
  madvise(const_cast<std::byte*>(bytes.data()) - lead, bytes.size() + lead, MADV_DONTNEED);
}

}  // namespace falconet::platform
