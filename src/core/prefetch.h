// Prefetches memory that will be read soon.
#pragma once

#include <span>

#include "core/memory.h"

namespace falconet {

/// Into the second-level cache. The bytes need not be readable.
__attribute__((always_inline)) inline void prefetch_to_l2(std::span<const std::byte> bytes) {
  for (std::size_t offset = 0; offset < bytes.size(); offset += memory_alignment) {
    __builtin_prefetch(bytes.data() + offset, 0, 2);
    __asm__ volatile("");  // GCC drops calls to a function that does nothing but prefetch.
  }
}

}  // namespace falconet
