#include "graph/stored_tensors.h"

#include <algorithm>
#include <cstring>

#include "core/fail.h"
#include "core/limits.h"

namespace falconet {

std::shared_ptr<Memory> zeros_for(const TensorType& type) {
  checked_count(type);
  auto memory = std::make_shared<Memory>(type.bytes());
  std::memset(memory->data(), 0, memory->size());
  return memory;
}

StoredTensor stored_in(const std::shared_ptr<Memory>& memory, const TensorType& type) {
  return {type, {{memory->data(), memory->size()}, memory}};
}

void require_size(std::size_t bytes, const TensorType& type) {
  if (bytes == type.bytes()) return;
  fail(ErrorCode::invalid_model, "it holds {} bytes, but {} {} takes {}", bytes, type.dtype,
       type.shape, type.bytes());
}

StoredTensor stored_within(const SnapshotPtr& file, const Bytes& image,
                           std::span<const std::byte> bytes, const TensorType& type) {
  require_size(bytes.size(), type);
  if (file->is_in_memory()) return {type, {bytes, image.owner}};
  if (bytes.size() >= least_weight_bytes) {
    return {type, {}, file, static_cast<std::uint64_t>(bytes.data() - image.data.data())};
  }
  const auto memory = std::make_shared<Memory>(bytes.size());
  std::ranges::copy(bytes, memory->data());
  return stored_in(memory, type);
}

}  // namespace falconet
