// Owned, aligned, uninitialised host memory.
#pragma once

#include <cstddef>
#include <memory>

namespace falconet {

/// A cache line, and the widest vector.
inline constexpr std::size_t memory_alignment = 64;

class Memory {
 public:
  Memory() = default;
  /// Throws ErrorCode::out_of_memory. The address is never null, even for zero bytes.
  explicit Memory(std::size_t bytes);

  std::byte* data() const { return block_.get(); }
  std::size_t size() const { return block_ ? block_.get_deleter().bytes : 0; }

  template <typename T>
  T* as() const {
    return reinterpret_cast<T*>(data());
  }

  /// Makes sure of at least `bytes`. Growing loses the contents.
  void reserve(std::size_t bytes);

 private:
  struct Release {
    std::size_t bytes;
    void operator()(std::byte* block) const;
  };

  std::unique_ptr<std::byte, Release> block_;
};

}  // namespace falconet
