// Mapping a tensor that is on a GPU: in place where the host shares its memory, else by a copy.
#include "core/log.h"
#include "core/tensor_access.h"
#include "falconet/operations.h"

namespace falconet {
namespace {

// The host's dense copy of the elements, which goes back to the device when the mapping ends.
struct StagedCopy {
  StagedCopy() = default;
  StagedCopy(const StagedCopy&) = delete;
  StagedCopy& operator=(const StagedCopy&) = delete;

  ~StagedCopy() {
    if (!destination) return;
    try {
      copy(on_host, destination);
    } catch (const std::exception& error) {
      memory->is_stale = true;
      log_message(LogLevel::warning, error.what());
    }
  }

  Tensor on_host;
  Tensor destination;
  DeviceMemoryPtr memory;
};

}  // namespace

Mapping<std::byte> Tensor::map_from_device(bool to_write, Contents contents) const {
  const DeviceMemoryPtr& memory = TensorAccess::memory(*this);
  const std::size_t size = is_dense() ? TensorType{dtype_, shape_}.bytes() : 0;
  if (const auto [owner, begin, end] = TensorAccess::extent(*this); end > begin) {
    if (const std::shared_ptr shared = memory->map(begin, end - begin, to_write)) {
      return {{shared.get() + (offset_ - begin), size}, strides_, shared};
    }
  }
  const auto staged = std::make_shared<StagedCopy>();
  const Tensor& on_host = staged->on_host = uninitialized(dtype_, shape_);
  if (!to_write || contents == Contents::keep) copy(*this, on_host);
  staged->memory = memory;
  if (to_write) staged->destination = *this;
  return {{on_host.storage_, size}, on_host.strides_, staged};
}

}  // namespace falconet
