#include "core/memory.h"

#include <new>

#include "core/fail.h"
#include "core/platform/pages.h"

namespace falconet {
namespace {

// From here up, memory comes straight from the system, so that freeing it really hands it back.
constexpr std::size_t paged_bytes = std::size_t{256} << 10U;

}  // namespace

Memory::Memory(std::size_t bytes) : charge_(bytes) {
  void* block = bytes >= paged_bytes
                    ? platform::allocate_pages(bytes)
                    : ::operator new(bytes, std::align_val_t{memory_alignment}, std::nothrow);
  if (block == nullptr) fail(ErrorCode::out_of_memory, "cannot allocate {} bytes", bytes);
  block_ = {static_cast<std::byte*>(block), Release{bytes, nullptr}};
}

Memory::Memory(std::shared_ptr<std::byte> part, std::size_t bytes) : charge_(bytes) {
  std::byte* start = part.get();
  block_ = {start, Release{bytes, std::move(part)}};
}

void Memory::reserve(std::size_t bytes) {
  if (block_ && bytes <= size()) return;
  *this = {};
  *this = Memory(bytes);
}

void Memory::Release::operator()(std::byte* block) const {
  if (whole) return;
  if (bytes >= paged_bytes) {
    platform::free_pages(block, bytes);
  } else {
    ::operator delete(block, std::align_val_t{memory_alignment});
  }
}

}  // namespace falconet
