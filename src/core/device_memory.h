// Bytes that live on a GPU.
#pragma once

#include <cstddef>
#include <memory>
#include <span>

namespace falconet {

/// Every call returns when it is finished.
class DeviceMemory {
 public:
  virtual ~DeviceMemory() = default;

  virtual std::size_t size() const = 0;
  virtual void read(std::size_t offset, std::span<std::byte> destination) const = 0;
  virtual void write(std::size_t offset, std::span<const std::byte> source) = 0;
};

using DeviceMemoryPtr = std::shared_ptr<DeviceMemory>;

}  // namespace falconet
