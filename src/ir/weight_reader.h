// Reads weights from a model's files, and decides which of them stay in memory.
//
// A file may change, so a session must not need again what it has once read. Yet it cannot hold
// each weight both as stored and as packed. So it holds a tensor's bytes, unless one plan packs all
// of them as a kernel's weights, which no size steers. It then holds what was packed instead.
#pragma once

#include <map>
#include <memory>
#include <tuple>
#include <vector>

#include "core/memory.h"
#include "core/platform/fork.h"
#include "graph/graph.h"

namespace falconet {

/// What a constant is packed as.
enum class PackedAs : std::uint8_t {
  weights,  ///< Of a matmul or a convolution: in the same way, whatever the inputs' sizes.
  operand,  ///< Other sizes may want another part of it, or another layout.
};

/// What a session and its clones hold of their model's files. Safe to share between threads.
class ResidentWeights {
 private:
  friend class WeightReader;

  /// The file, the offset and the length.
  using Key = std::tuple<const Snapshot*, std::uint64_t, std::size_t>;
  using PackedForms = std::vector<std::shared_ptr<const void>>;

  struct Entry {
    Bytes bytes;
    bool stays = false;  ///< Whether `bytes` may no longer give way to packed forms.
    PackedForms packed;
  };

  platform::ForkSafeMutex mutex_;
  std::map<Key, Entry> entries_;
};

/// Serves the making of one plan. Its tensors are those still in a file.
class WeightReader {
 public:
  explicit WeightReader(ResidentWeights& resident) : resident_(resident) {}

  /// For lowering, or for a run that reads the elements where they lie. The session keeps them.
  Bytes read(const StoredTensor& tensor);

  /// For packing a constant of `count` elements that is made from the tensor.
  Bytes read_to_pack(const StoredTensor& tensor, PackedAs role, Index count);
  /// Follows `read_to_pack`, which gave `bytes`, if the session takes the result into use.
  void note_packed(const StoredTensor& tensor, PackedAs role, Index count, const Bytes& bytes,
                   std::shared_ptr<const void> packed);

 private:
  /// What this plan has packed from one tensor.
  struct Tally {
    Index count = 0;
    ResidentWeights::PackedForms packed;
  };

  ResidentWeights& resident_;
  std::map<ResidentWeights::Key, Tally> tallies_;
  std::shared_ptr<Memory> buffer_;  // Takes one weight after another.
};

}  // namespace falconet
