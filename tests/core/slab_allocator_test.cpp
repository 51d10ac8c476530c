#include "core/slab_allocator.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <vector>

namespace falconet {
namespace {

TEST(SlabAllocator, BlocksAreAlignedSeparateAndChargedByTheirOwnSize) {
  const std::int64_t before = memory_in_use();
  std::vector<Memory> blocks;
  std::size_t total = 0;
  {
    SlabAllocator slabs;
    // Too low a guess, so that one slab follows another.
    for (std::size_t number = 0; number < 40; ++number) {
      const std::size_t bytes = number * number * 1001;
      const Memory& block = blocks.emplace_back(slabs.allocate(bytes, 2 << 20));
      EXPECT_EQ(reinterpret_cast<std::uintptr_t>(block.data()) % memory_alignment, 0U);
      std::fill_n(block.as<std::uint8_t>(), bytes, number);
      total += bytes;
    }
  }
  EXPECT_EQ(memory_in_use() - before, total);
  for (std::size_t number = 0; const Memory& block : blocks) {
    EXPECT_EQ(std::ranges::count(std::span(block.as<std::uint8_t>(), block.size()), number++),
              block.size());
  }
  blocks.clear();
  EXPECT_EQ(memory_in_use(), before);
}

}  // namespace
}  // namespace falconet
