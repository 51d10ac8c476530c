// A slab allocator that places a model's many packed weights in huge pages.
//
// Most are too small for a huge page of their own, and faulting in small pages for them would be a
// third of the time to a small model's first result.
#pragma once

#include <cstddef>
#include <memory>

#include "core/memory.h"

namespace falconet {

/// A slab is freed with its last block, so this suits only blocks that all live about as long.
class SlabAllocator {
 public:
  /// `expected` is about how much will be asked for from now on, this block included.
  Memory allocate(std::size_t bytes, std::size_t expected);

 private:
  std::weak_ptr<std::byte> slab_;
  std::size_t size_ = 0;
  std::size_t used_ = 0;
};

}  // namespace falconet
