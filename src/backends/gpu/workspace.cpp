#include "backends/gpu/workspace.h"

#include <algorithm>

namespace falconet::gpu {

// By owner, since new memory may come to lie at the address of what has gone.
bool Recordings::are_bound_to(std::span<const DeviceMemoryPtr> given) const {
  return std::equal(operands.begin(), operands.end(), given.begin(), given.end(),
                    [](const std::weak_ptr<DeviceMemory>& a, const DeviceMemoryPtr& b) {
                      return !a.owner_before(b) && !b.owner_before(a);
                    });
}

std::size_t SlotWorkspace::bytes() const {
  std::size_t total = 0;
  for (const Slot& slot : slots_) total += slot.memory ? slot.bytes : 0;
  return total;
}

const DeviceMemoryPtr& SlotWorkspace::slot(std::size_t number, const Driver& driver) {
  Slot& slot = slots_[number];
  if (!slot.memory) slot.memory = driver.allocate(slot.bytes);
  return slot.memory;
}

void SlotWorkspace::reserve(std::span<const std::size_t> slot_bytes) {
  if (slots_.size() < slot_bytes.size()) slots_.resize(slot_bytes.size());
  for (std::size_t number = 0; number < slot_bytes.size(); ++number) {
    Slot& slot = slots_[number];
    if (slot.bytes >= slot_bytes[number]) continue;
    if (slot.memory) drop_recordings();
    slot = {slot_bytes[number], nullptr};
  }
}

void SlotWorkspace::watch(const std::shared_ptr<RecordingCache>& cache) {
  std::erase_if(caches_,
                [&](const auto& known) { return known.expired() || known.lock() == cache; });
  caches_.push_back(cache);
}

void SlotWorkspace::drop_recordings() {
  for (const std::weak_ptr<RecordingCache>& known : caches_) {
    if (const std::shared_ptr cache = known.lock()) cache->clear();
  }
  caches_.clear();
}

}  // namespace falconet::gpu
