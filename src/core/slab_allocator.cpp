#include "core/slab_allocator.h"

#include <algorithm>

#include "core/arithmetic.h"
#include "core/platform/pages.h"

namespace falconet {
namespace {

using platform::huge_page_bytes;

// Only the pages in use take memory, so this balances address space against a slab's unused end.
constexpr std::size_t most_slab_bytes = std::size_t{64} << 20U;

// A huge page takes all its memory at once, so one is begun only if this much is likely to be used.
constexpr std::size_t least_use_of_huge_page = huge_page_bytes / 4 * 3;

std::size_t rounded_up(std::size_t bytes, std::size_t multiple) {
  return static_cast<std::size_t>(
      round_up(static_cast<Index>(bytes), static_cast<Index>(multiple)));
}

}  // namespace

Memory SlabAllocator::allocate(std::size_t bytes, std::size_t expected) {
  if (bytes > most_slab_bytes / 4) return Memory(bytes);
  expected = std::max(bytes, expected);
  std::shared_ptr<std::byte> slab = slab_.lock();
  if (!slab || used_ + bytes > size_) {
    if (expected < least_use_of_huge_page) return Memory(bytes);
    // Packing may enlarge a weight, by up to four times for Winograd's method.
    const std::size_t size =
        rounded_up(4 * std::min(expected, most_slab_bytes / 4), huge_page_bytes);
    auto* pages = static_cast<std::byte*>(platform::allocate_pages(size));
    if (pages == nullptr) return Memory(bytes);
    slab.reset(pages, [size](std::byte* start) { platform::free_pages(start, size); });
    slab_ = slab;
    size_ = size;
    used_ = 0;
  }
  const std::size_t last_page = (used_ + bytes) / huge_page_bytes * huge_page_bytes;
  if (last_page >= used_ && last_page < size_ &&
      used_ + expected < last_page + least_use_of_huge_page) {
    platform::keep_pages_small({slab.get() + last_page, huge_page_bytes});
  }
  Memory block({slab, slab.get() + used_}, bytes);
  used_ += rounded_up(bytes, memory_alignment);
  return block;
}

}  // namespace falconet
