#include "tools/platform/handle.h"

#include <fcntl.h>
#include <unistd.h>

#include "tools/platform/calls_posix.h"

namespace falconet::platform {

Handle::~Handle() {
  if (native_ != none) close(descriptor_of(*this));
}

Handle Handle::adopt(int slot) {
  return Handle(slot);
}

Handle Handle::duplicate(int slot) {
  return Handle(checked(fcntl(slot, F_DUPFD_CLOEXEC, 0), "fcntl"));
}

}  // namespace falconet::platform
