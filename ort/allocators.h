// Allocators, and descriptions of where memory lies. All of it lies on the host.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace falconet::ort {

struct MemoryInfo {
  std::string name = "Cpu";
  int allocator_type = 0;
  int id = 0;
  int memory_type = 0;

  bool operator==(const MemoryInfo&) const = default;
};

/// The description of all the memory that Falconet gives out.
const MemoryInfo& host_memory();

/// Refuses the memory of a GPU, which Falconet cannot read by its address.
void require_host(const MemoryInfo& memory);

/// Programs call these functions, and bring allocators of their own, so the layout is fixed. Later
/// versions of the interface add members at the end.
struct Allocator {
  std::uint32_t version;
  void* (*allocate)(Allocator* self, std::size_t bytes);
  void (*free)(Allocator* self, void* block);
  const MemoryInfo* (*memory)(const Allocator* self);
};

/// Frees a block through the allocator that it came from.
struct FreeBlock {
  Allocator* allocator;
  void operator()(void* block) const { allocator->free(allocator, block); }
};

template <typename T>
using Allocated = std::unique_ptr<T, FreeBlock>;

/// Null if `bytes` is zero.
Allocated<void> allocate_bytes(Allocator& allocator, std::size_t bytes);

template <typename T>
Allocated<T> allocate(Allocator& allocator, std::size_t count) {
  // NOLINTNEXTLINE(bugprone-sizeof-expression): some arrays hold pointers.
  return {static_cast<T*>(allocate_bytes(allocator, count * sizeof(T)).release()), {&allocator}};
}

/// An array of the pointers, all of which the program then owns. It is null if there are none.
template <typename T, typename Deleter>
T** hand_over(Allocator& allocator, std::vector<std::unique_ptr<T, Deleter>>& owned) {
  T** array = allocate<T*>(allocator, owned.size()).release();
  for (std::size_t i = 0; i < owned.size(); ++i) array[i] = owned[i].release();
  return array;
}

/// A copy that ends in a null character.
Allocated<char> allocate_text(Allocator& allocator, std::string_view text);

}  // namespace falconet::ort
