#include "ir/weight_reader.h"

#include <algorithm>

#include "core/platform/pages.h"
#include "core/snapshot.h"

namespace falconet {
namespace {

// A tensor this large is too dear to hold twice, so it counts as weights however it is packed. It
// is also too dear to leave its buffer lying while the rest of a model is packed.
constexpr std::size_t large_tensor_bytes = std::size_t{16} << 20U;

auto key_of(const StoredTensor& tensor) {
  return std::tuple(tensor.file.get(), tensor.offset, tensor.type.bytes());
}

Index count_as_weights(const StoredTensor& tensor, PackedAs role, Index count) {
  return role == PackedAs::weights || tensor.type.bytes() >= large_tensor_bytes ? count : 0;
}

}  // namespace

Bytes WeightReader::read(const StoredTensor& tensor) {
  Bytes bytes = read_to_pack(tensor, PackedAs::operand, 0);
  const std::scoped_lock lock(resident_.mutex_);
  ResidentWeights::Entry& entry = resident_.entries_[key_of(tensor)];
  if (!entry.stays) entry.bytes = bytes;
  entry.stays = true;
  return entry.bytes;
}

Bytes WeightReader::read_to_pack(const StoredTensor& tensor, PackedAs role, Index count) {
  std::unique_lock lock(resident_.mutex_);
  const auto entry = resident_.entries_.find(key_of(tensor));
  const bool is_new = entry == resident_.entries_.end();
  if (!is_new && entry->second.bytes.owner) return entry->second.bytes;
  lock.unlock();

  const std::size_t length = tensor.type.bytes();
  const bool is_brief = is_new && count_as_weights(tensor, role, count) >= tensor.type.count();
  if (!is_brief || length >= large_tensor_bytes) return tensor.read();
  if (buffer_.use_count() != 1) buffer_ = std::make_shared<Memory>();
  // Growing would fault in fresh pages each time, so it starts with room for most weights, in huge
  // pages if the model is large enough. Those that are never written take no memory.
  using platform::huge_page_bytes;
  const auto ample = static_cast<std::size_t>(
      std::min<std::uint64_t>(tensor.file->size() / 4, large_tensor_bytes));
  buffer_->reserve(
      std::max(Snapshot::room_to_read(length), ample / huge_page_bytes * huge_page_bytes));
  return {tensor.file->read_into(*buffer_, tensor.offset, length), buffer_};
}

void WeightReader::note_packed(const StoredTensor& tensor, PackedAs role, Index count,
                               const Bytes& bytes, std::shared_ptr<const void> packed) {
  const auto [tallied, is_new_to_plan] = tallies_.try_emplace(key_of(tensor));
  Tally& tally = tallied->second;
  tally.count += count_as_weights(tensor, role, count);
  tally.packed.push_back(std::move(packed));

  const std::scoped_lock lock(resident_.mutex_);
  const auto [found, is_new] = resident_.entries_.try_emplace(key_of(tensor));
  ResidentWeights::Entry& entry = found->second;
  if (entry.stays) return;
  // If what an earlier plan packed did not serve this one, it may not serve the next either.
  entry.stays = is_new_to_plan && !is_new;
  if (entry.stays || tally.count < tensor.type.count()) {
    entry.bytes = bytes;
    return;
  }
  entry.packed.insert(entry.packed.end(), tally.packed.begin(), tally.packed.end());
  tally.packed.clear();
  entry.bytes = {};
}

}  // namespace falconet
