// Bytes that live on a GPU.
#pragma once

#include <atomic>
#include <cstddef>
#include <memory>
#include <span>

namespace falconet {

/// Every call is synchronous.
class DeviceMemory {
 public:
  virtual ~DeviceMemory() = default;

  virtual std::size_t size() const = 0;
  virtual void read(std::size_t offset, std::span<std::byte> destination) const = 0;
  virtual void write(std::size_t offset, std::span<const std::byte> source) = 0;
  /// Maps the bytes, zero-copy, for as long as the result lives. Null without unified memory.
  virtual std::shared_ptr<std::byte> map(std::size_t offset, std::size_t bytes, bool to_write) = 0;

  /// Set when a write failed where nobody could be told. Any later use is then an error.
  std::atomic<bool> is_stale = false;
};

using DeviceMemoryPtr = std::shared_ptr<DeviceMemory>;

/// An open GPU. Its kernels can use all the memory that it gives out, and no other.
class DeviceAllocator {
 public:
  virtual ~DeviceAllocator() = default;

  virtual DeviceMemoryPtr allocate(std::size_t bytes) const = 0;
};

}  // namespace falconet
