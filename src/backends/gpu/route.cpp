#include "backends/gpu/route.h"

#include <algorithm>
#include <map>
#include <numeric>

namespace falconet::gpu {
namespace {

std::vector<BufferId> buffers_under(const Program& program, const ValueIds& values) {
  std::vector<BufferId> buffers;
  for (const ValueId value : values) {
    if (!program.constant(value) && program.type(value).count() > 0) {
      buffers.push_back(program.values[value].view.buffer);
    }
  }
  return buffers;
}

std::vector<BufferId> buffers_of(const Program& program, const Step& step) {
  std::vector<BufferId> buffers = buffers_under(program, step.inputs);
  for (const BufferId buffer : buffers_under(program, step.outputs)) buffers.push_back(buffer);
  return buffers;
}

// The side whose copy of a buffer is out of date.
enum class Stale : std::uint8_t { neither, host, device };

// A buffer's steps on the device, or all steps if it travels.
std::vector<Range> find_lifetimes(const Program& program, const std::vector<Leg>& legs) {
  const Range always{0, std::ssize(program.steps)};
  std::vector<Range> lifetimes(program.buffers.size());
  for (const Leg& leg : legs) {
    for (std::size_t number = leg.begin; number < leg.end && !leg.on_host; ++number) {
      for (const BufferId buffer : buffers_of(program, program.steps[number])) {
        Range& lifetime = lifetimes[buffer];
        if (lifetime.size() == 0) lifetime.begin = static_cast<Index>(number);
        lifetime.end = static_cast<Index>(number + 1);
      }
    }
  }
  for (const Leg& leg : legs) {
    for (const BufferId buffer : leg.uploads) lifetimes[buffer] = always;
    for (const BufferId buffer : leg.downloads) lifetimes[buffer] = always;
  }
  lifetimes.push_back(always);  // Storage::faults
  return lifetimes;
}

}  // namespace

std::vector<Leg> plan_legs(const Program& program, const std::vector<bool>& on_host) {
  std::vector<Stale> stale(program.buffers.size(), Stale::neither);
  std::fill_n(stale.begin(), program.inputs.size(), Stale::device);
  std::vector<Leg> legs;
  std::size_t last_on_device = 0;
  for (std::size_t number = 0; number < program.steps.size(); ++number) {
    const bool host = on_host[number];
    if (legs.empty() || legs.back().on_host != host) legs.push_back({host, number});
    legs.back().end = number + 1;
    if (!host) last_on_device = legs.size() - 1;

    const Step& step = program.steps[number];
    for (const BufferId buffer : buffers_of(program, step)) {
      if (stale[buffer] != (host ? Stale::host : Stale::device)) continue;
      (host ? legs[last_on_device].downloads : legs.back().uploads).push_back(buffer);
      stale[buffer] = Stale::neither;
    }
    for (const BufferId buffer : buffers_under(program, step.outputs)) {
      stale[buffer] = host ? Stale::device : Stale::host;
    }
  }
  for (BufferId buffer = 0; buffer < stale.size(); ++buffer) {
    if (program.buffers[buffer].kind == Buffer::Kind::output && stale[buffer] == Stale::host) {
      legs[last_on_device].downloads.push_back(buffer);
    }
  }
  return legs;
}

// From the largest buffer down, each takes the first slot that is free for its whole life.
Slots::Slots(const Program& program, const std::vector<Leg>& legs, const Storage& storage) {
  const std::vector<Range> lifetimes = find_lifetimes(program, legs);
  std::vector<BufferId> order(lifetimes.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [&](BufferId a, BufferId b) {
    return storage.bytes_of(a) > storage.bytes_of(b);
  });
  of_buffer.resize(order.size());
  std::vector<std::map<Index, Index>> taken;  // For each slot, the ends and the begins of lives.
  for (const BufferId buffer : order) {
    const Range lifetime = lifetimes[buffer];
    if (lifetime.size() == 0) continue;
    const auto is_free = [&](const std::map<Index, Index>& lives) {
      const auto next = lives.upper_bound(lifetime.begin);
      return next == lives.end() || next->second >= lifetime.end;
    };
    const auto slot =
        static_cast<std::size_t>(std::find_if(taken.begin(), taken.end(), is_free) - taken.begin());
    if (slot == taken.size()) {
      taken.emplace_back();
      bytes.push_back(storage.bytes_of(buffer));
    }
    taken[slot].emplace(lifetime.end, lifetime.begin);
    of_buffer[buffer] = slot;
  }
}

}  // namespace falconet::gpu
