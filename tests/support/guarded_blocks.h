// Memory in which a read or a write past one end faults.
#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <cstring>

#include "support/sketch.h"

namespace falconet::testing {

/// `count` blocks, each against a page that faults when touched.
class GuardedBlocks {
 public:
  GuardedBlocks(std::size_t bytes, Placement placement, int count = 1) {
    const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
    const std::size_t room = (bytes + page - 1) / page * page;
    stride_ = room + page;
    total_ = stride_ * static_cast<std::size_t>(count) + page;
    mapping_ = static_cast<std::byte*>(
        mmap(nullptr, total_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    for (std::byte* block = mapping_ + page; block < mapping_ + total_; block += stride_) {
      mprotect(block, room, PROT_READ | PROT_WRITE);
      std::memset(block, 0xFF, room);
    }
    first_ = mapping_ + page + (placement == Placement::guard_after ? room - bytes : 0);
  }
  GuardedBlocks(const GuardedBlocks&) = delete;
  GuardedBlocks& operator=(const GuardedBlocks&) = delete;
  ~GuardedBlocks() { munmap(mapping_, total_); }

  std::byte* data() const { return first_; }
  std::size_t stride() const { return stride_; }

 private:
  std::byte* mapping_;
  std::byte* first_;
  std::size_t stride_;
  std::size_t total_;
};

}  // namespace falconet::testing
