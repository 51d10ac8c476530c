// The memory that a program runs in: the arena and the kernels' scratch. Plans share one.
#pragma once

#include <span>
#include <vector>

#include "backends/backend.h"
#include "core/memory.h"

namespace falconet {

/// What one call of `run` or `prepare` works with.
struct Call {
  Team& team;
  const Deadline& deadline;
  RunObserver* observer = nullptr;
};

class Workspace {
 public:
  void reserve(const Program& program, const Executable& executable, int threads);

  /// `operands` are the addresses of the program's inputs, then of its outputs. `on_device` is as
  /// in RunContext.
  void run(const Program& program, const Executable& executable,
           std::span<std::byte* const> operands, const Call& call,
           std::span<const DeviceMemoryPtr> on_device = {});

  std::size_t bytes() const {
    return arena_.size() + scratch_.size() + (device_ ? device_->bytes() : 0);
  }

  /// Since `forget_driver_calls`.
  DriverCalls driver_calls() const { return device_ ? device_->calls : DriverCalls{}; }
  void forget_driver_calls() {
    if (device_) device_->calls = {};
  }

 private:
  Memory arena_;
  Memory scratch_;
  std::vector<std::byte*> buffers_;
  std::unique_ptr<DeviceWorkspace> device_;
};

}  // namespace falconet
