// Mapping a tensor that is on a GPU: in place where the host shares its memory, else by a copy.
#include "core/log.h"
#include "core/tensor_access.h"
#include "falconet/operations.h"

namespace falconet {
namespace {

// The host's dense copy of the elements, which goes back to the device when the mapping ends.
struct StagingBuffer {
  StagingBuffer() = default;
  StagingBuffer(const StagingBuffer&) = delete;
  StagingBuffer& operator=(const StagingBuffer&) = delete;

  ~StagingBuffer() {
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
  const auto staging = std::make_shared<StagingBuffer>();
  const Tensor& on_host = staging->on_host = uninitialized(dtype_, shape_);
  if (!to_write || contents == Contents::keep) copy(*this, on_host);
  staging->memory = memory;
  if (to_write) staging->destination = *this;
  return {{on_host.storage_, size}, on_host.strides_, staging};
}

}  // namespace falconet
