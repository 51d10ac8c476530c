// Owned, aligned, uninitialized host memory, which counts against the process's limit.
#pragma once

#include <cstddef>
#include <memory>

#include "core/limits.h"

namespace falconet {

/// A cache line, and the widest vector.
inline constexpr std::size_t memory_alignment = 64;

class Memory {
 public:
  Memory() = default;
  /// Throws ErrorCode::past_limit or ErrorCode::out_of_memory. The address is never null, even for
  /// zero bytes.
  explicit Memory(std::size_t bytes);
  /// An aligned part of a larger block, which `part` keeps alive.
  Memory(std::shared_ptr<std::byte> part, std::size_t bytes);

  std::byte* data() const { return block_.get(); }
  std::size_t size() const { return charge_.bytes(); }

  template <typename T>
  T* as() const {
    return reinterpret_cast<T*>(data());
  }

  /// Makes sure of at least `bytes`. Growing loses the contents.
  void reserve(std::size_t bytes);

 private:
  struct Release {
    std::size_t bytes;
    std::shared_ptr<std::byte> whole;  // If set, it does the freeing.
    void operator()(std::byte* block) const;
  };

  MemoryCharge charge_;
  std::unique_ptr<std::byte, Release> block_;
};

}  // namespace falconet
