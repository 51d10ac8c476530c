#include "core/platform/prefault.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>

namespace falconet::platform {

void prefault(std::span<std::byte> bytes) {
  constexpr int populate_write = 23;      // MADV_POPULATE_WRITE, which older headers lack.
  constexpr std::size_t least_pages = 4;  // Fewer do not repay the call.
  const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  if (bytes.size() < least_pages * page) return;
  const std::size_t lead = reinterpret_cast<std::uintptr_t>(bytes.data()) % page;
  madvise(bytes.data() - lead, bytes.size() + lead, populate_write);
}

void keep_pages_small(std::span<std::byte> bytes) {
  madvise(bytes.data(), bytes.size(), MADV_NOHUGEPAGE);
}

}  // namespace falconet::platform
