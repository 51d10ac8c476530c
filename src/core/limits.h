// Checks files, plans and allocations against the process's resource limits.
#pragma once

#include <array>
#include <string_view>
#include <utility>

#include "core/geometry.h"
#include "falconet/limits.h"

namespace falconet {

using Limit = std::int64_t Limits::*;

struct LimitInfo {
  Limit limit;
  std::string_view name;
  std::string_view unit;
  Index least;
  Index most;
};

// Sums of a million of the largest tensors cannot overflow, and the deepest nesting fits a thread's
// stack. The sides of a picture are ints.
inline constexpr std::array all_limits = {
    LimitInfo{&Limits::tensor_bytes, "tensor_bytes", "bytes", 1, Index{1} << 40},
    LimitInfo{&Limits::memory_bytes, "memory_bytes", "bytes", 0, Index{1} << 56},
    LimitInfo{&Limits::nodes, "nodes", "nodes", 1, Index{1} << 24},
    LimitInfo{&Limits::nesting, "nesting", "levels", 0, 256},
    LimitInfo{&Limits::picture_pixels, "picture_pixels", "pixels", 1, (Index{1} << 31) - 1}};

/// Throws ErrorCode::past_limit if `amount` is more than the limit allows. `subject` is what asks
/// for it, as in "the model".
void check_limit(Limit limit, Index amount, std::string_view subject);

/// Gives the number of elements if the tensor is within the limit. An empty tensor is measured as
/// if its axes of extent zero had one element, since its other extents still bound loops.
Index checked_count(const TensorType& type);

/// Throws unless `bytes` more would be within the limit on memory. Charges nothing, so it
/// suits short-lived vectors.
void check_memory_limit(Index bytes);

/// Counts against the limit on memory for as long as it lives.
class MemoryCharge {
 public:
  MemoryCharge() = default;
  /// Throws ErrorCode::past_limit.
  explicit MemoryCharge(std::size_t bytes);
  MemoryCharge(MemoryCharge&& other) noexcept : bytes_(std::exchange(other.bytes_, 0)) {}
  MemoryCharge& operator=(MemoryCharge&& other) noexcept;
  ~MemoryCharge();

  std::size_t bytes() const { return bytes_; }

 private:
  std::size_t bytes_ = 0;
};

}  // namespace falconet
