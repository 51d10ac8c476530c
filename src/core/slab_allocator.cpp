#include "core/slab_allocator.h"

#include <algorithm>

#include "core/arithmetic.h"
#include "core/platform/pages.h"

namespace falconet {
namespace {

using platform::huge_page_bytes;

// Only the pages in use take memory, so this balances address space against a slab's unused end.
constexpr std::size_t most_slab_bytes = std::size_t{64} << 20U;

std::size_t rounded_up(std::size_t bytes, std::size_t multiple) {
  return static_cast<std::size_t>(
      round_up(static_cast<Index>(bytes), static_cast<Index>(multiple)));
}

}  // namespace

Memory SlabAllocator::allocate(std::size_t bytes, std::size_t expected) {
  if (bytes > most_slab_bytes / 4) return Memory(bytes);
  std::shared_ptr<std::byte> slab = slab_.lock();
  if (!slab) size_ = used_ = 0;

  // A huge page is begun only if half of it is likely to be used.
  const std::size_t end = used_ + std::max(bytes, expected);
  const std::size_t last_page = (used_ + bytes) / huge_page_bytes * huge_page_bytes;
  if (last_page >= used_ && end < last_page + huge_page_bytes / 2) return Memory(bytes);

  if (!slab || used_ + bytes > size_) {
    // Packing may enlarge a weight, by up to four times for Winograd's method.
    const std::size_t size =
        rounded_up(4 * std::min(std::max(bytes, expected), most_slab_bytes / 4), huge_page_bytes);
    auto* pages = static_cast<std::byte*>(platform::allocate_pages(size));
    if (pages == nullptr) return Memory(bytes);
    slab.reset(pages, [size](std::byte* start) { platform::free_pages(start, size); });
    slab_ = slab;
    size_ = size;
    used_ = 0;
  }
  Memory block({slab, slab.get() + used_}, bytes);
  used_ += rounded_up(bytes, memory_alignment);
  return block;
}

}  // namespace falconet
