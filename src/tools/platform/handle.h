// Ownership of an operating-system handle: on POSIX, a file descriptor.
#pragma once

#include <cstdint>
#include <utility>

namespace falconet::platform {

/// A process finds the handles that it was started with in numbered slots.
inline constexpr int standard_input_slot = 0;
inline constexpr int standard_output_slot = 1;
inline constexpr int standard_error_slot = 2;

class Handle {
 public:
  Handle() = default;
  explicit Handle(std::intptr_t native) : native_(native) {}
  Handle(Handle&& other) noexcept : native_(std::exchange(other.native_, none)) {}
  Handle& operator=(Handle&& other) noexcept {
    std::swap(native_, other.native_);
    return *this;
  }
  ~Handle();

  /// Takes ownership of the handle in one of this process's slots.
  static Handle adopt(int slot);
  /// A copy of it, which leaves the slot as it is.
  static Handle duplicate(int slot);

  std::intptr_t native() const { return native_; }

 private:
  static constexpr std::intptr_t none = -1;

  std::intptr_t native_ = none;
};

}  // namespace falconet::platform
