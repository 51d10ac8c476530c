#include "core/platform/library.h"

#include <dlfcn.h>

namespace falconet::platform {

Library::Library(std::span<const char* const> names) {
  for (const char* name : names) {
    if (handle_ == nullptr) handle_ = dlopen(name, RTLD_NOW | RTLD_LOCAL);
  }
}

void* Library::address_of(const char* name) const {
  return handle_ == nullptr ? nullptr : dlsym(handle_, name);
}

}  // namespace falconet::platform
