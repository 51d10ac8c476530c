// How a program's buffers travel between the host and the device, and where they stay on it.
#pragma once

#include <vector>

#include "backends/gpu/storage.h"

namespace falconet::gpu {

/// Consecutive steps on one side. On the device, they are one submission.
struct Leg {
  bool on_host = false;
  std::size_t begin = 0;
  std::size_t end = 0;
  std::vector<BufferId> uploads{};    ///< Before a leg on the device.
  std::vector<BufferId> downloads{};  ///< After it.
};

/// Inputs start on the host, and outputs end there. A buffer moves whole, and only when the other
/// side has written it since it last moved.
std::vector<Leg> plan_legs(const Program& program, const std::vector<bool>& on_host);

/// Each buffer on the device lies at the start of an allocation, which is how images, `restrict`
/// and the limit on a buffer's size all want it. Buffers that are never alive together share one.
struct Slots {
  Slots(const Program& program, const std::vector<Leg>& legs, const Storage& storage);

  std::vector<std::size_t> of_buffer;
  std::vector<std::size_t> bytes;  ///< Falling, so that different plans share well.
};

}  // namespace falconet::gpu
