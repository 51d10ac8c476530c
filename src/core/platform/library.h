// Shared libraries that a machine may or may not have.
#pragma once

#include <span>

namespace falconet::platform {

/// Never unloaded, because GPU drivers leave threads and exit handlers behind.
class Library {
 public:
  /// Loads the first of `names` that the system has.
  explicit Library(std::span<const char* const> names);

  /// Null if the library has no such function.
  template <typename Function>
  Function* find(const char* name) const {
    return reinterpret_cast<Function*>(address_of(name));
  }

 private:
  void* address_of(const char* name) const;

  void* handle_ = nullptr;
};

}  // namespace falconet::platform
