// A vector for the lists that grow with a model's nodes, and may reach tens of megabytes.
//
// At that size, faulting in small pages and translating their addresses would be a fifth of
// planning, so it takes huge ones.
#pragma once

#include <memory>
#include <new>
#include <vector>

#include "core/platform/pages.h"

namespace falconet {

template <typename T>
struct HugePageAllocator {
  using value_type = T;

  HugePageAllocator() = default;
  template <typename Other>
  explicit HugePageAllocator(const HugePageAllocator<Other>& /*other*/) {}

  T* allocate(std::size_t count) const {
    if (!is_huge(count)) return std::allocator<T>().allocate(count);
    void* block = platform::allocate_pages(count * sizeof(T));
    if (block == nullptr) throw std::bad_alloc();
    return static_cast<T*>(block);
  }

  void deallocate(T* block, std::size_t count) const {
    if (!is_huge(count)) return std::allocator<T>().deallocate(block, count);
    platform::free_pages(block, count * sizeof(T));
  }

  bool operator==(const HugePageAllocator&) const = default;

 private:
  static bool is_huge(std::size_t count) { return count * sizeof(T) >= platform::huge_page_bytes; }
};

template <typename T>
using HugeVector = std::vector<T, HugePageAllocator<T>>;

}  // namespace falconet
