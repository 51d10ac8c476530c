#include "runtime/stage.h"

#include <algorithm>

#include "core/tensor_access.h"

namespace falconet {
namespace {

// Enough for a model that cycles through a dozen sizes. A plan takes about a kilobyte a node.
constexpr std::size_t stages_per_node = 16;

// Where shapes never repeat, as with a growing KV cache, a new plan replaces the latest one: its
// memory is still in the processor's cache. One plan in this many is kept, so that the cache
// recovers when shapes repeat again.
constexpr std::size_t misses_per_kept_stage = 8;

}  // namespace

bool Stage::fits(const Frame& frame) const {
  const auto holds = [&](const Guard& guard) {
    const Slot& slot = frame[guard.name];
    return slot.kind == guard.kind &&
           std::equal(slot.data.begin(), slot.data.end(), guard.elements.begin(),
                      guard.elements.end(), [](const Datum& datum, const auto& element) {
                        return datum.constant == element.constant &&
                               datum.unrounded == element.unrounded && datum.has_type(element.type);
                      });
  };
  const auto is_unchanged = [&](const ReadValue& read) {
    const DatumId& id = inputs[read.input];
    const Tensor& now = frame[id.name].data[id.position].tensor;
    return !TensorAccess::memory(now) &&
           std::equal(read.bytes.begin(), read.bytes.end(), TensorAccess::view(now).data);
  };
  return std::all_of(guards.begin(), guards.end(), holds) &&
         std::all_of(read_values.begin(), read_values.end(), is_unchanged);
}

const Stage* StageCache::find(const Frame& frame) {
  const auto found = std::find_if(stages_.begin(), stages_.end(),
                                  [&](const auto& stage) { return stage->fits(frame); });
  if (found == stages_.end()) return nullptr;
  misses_in_a_row_ = 0;
  stages_.splice(stages_.begin(), stages_, found);
  return stages_.front().get();
}

const Stage& StageCache::add(std::unique_ptr<Stage> stage) {
  const std::size_t misses = misses_in_a_row_ + 1;
  if (misses > stages_per_node && misses % misses_per_kept_stage != 0) {
    stages_.front() = std::move(stage);
  } else {
    stages_.push_front(std::move(stage));
    if (stages_.size() > stages_per_node) stages_.pop_back();
  }
  misses_in_a_row_ = misses;  // Only now, so that a failed allocation leaves a stage to replace.
  return *stages_.front();
}

void StageCache::trim() {
  if (stages_.size() > 1) stages_.resize(1);
}

}  // namespace falconet
