// Interns the constants of one session and its clones, and caches what is made from them.
#pragma once

#include <cstdint>
#include <string>
#include <unordered_map>

#include "core/device_memory.h"
#include "core/function_ref.h"
#include "core/memory.h"
#include "core/platform/fork.h"
#include "core/slab_allocator.h"
#include "ir/constant.h"
#include "ir/weight_reader.h"

namespace falconet {

/// A constant in the form that some kernel reads.
struct PackedConstant {
  ConstantPtr source;
  std::string format;
  Memory memory{};
  DeviceMemoryPtr on_device{};  ///< If set, in place of `memory`.

  std::size_t bytes() const { return on_device ? on_device->size() : memory.size(); }
};

using PackedPtr = std::shared_ptr<const PackedConstant>;

/// Holds all but its resident weights weakly, so it does not grow with the number of plans made.
/// Safe to share between threads.
class ConstantPool {
 public:
  /// Refers to the model's own bytes.
  ConstantPtr stored(const StoredTensor& tensor);
  /// Copies the elements.
  ConstantPtr literal(const HostView& elements);
  ConstantPtr derive(Recipe&& recipe, const NodeInfo* author, Evaluator& evaluator);

  /// What a constant that differs by layer is in each. It keeps the answer.
  std::span<const ConstantPtr> in_layers(const Constant& constant, Evaluator& evaluator);

  /// Whether `test` holds for the constant, in every layer. It is asked only the first time.
  bool has(Property property, const Constant& constant, Evaluator& evaluator,
           FunctionRef<bool(const Constant&)> test);
  bool is_all_finite(const Constant& constant, Evaluator& evaluator);

  /// The cached form of `constant` that `format` names. On a miss `pack` makes it.
  PackedPtr packed(const ConstantPtr& constant, PackedAs role, const std::string& format,
                   Evaluator& evaluator, FunctionRef<Memory(const HostView&)> pack);
  PackedPtr packed_on_device(const ConstantPtr& constant, PackedAs role, const std::string& format,
                             Evaluator& evaluator,
                             FunctionRef<DeviceMemoryPtr(const HostView&)> pack);

  /// Room for what `pack` makes of a kernel's weights.
  Memory allocate_weights(std::size_t bytes);

  ResidentWeights& resident_weights() { return resident_weights_; }
  std::size_t packed_bytes() const;
  /// How many weights have been packed. Small constants are not counted.
  std::int64_t packing_count() const;

 private:
  /// A hash table of weak pointers that sweeps out the dead ones as it grows.
  template <typename T>
  struct WeakTable {
    std::shared_ptr<const T> find(std::size_t hash, FunctionRef<bool(const T&)> matches) const;
    void insert(std::size_t hash, const std::shared_ptr<const T>& entry);

    std::unordered_multimap<std::size_t, std::weak_ptr<const T>> entries;
    std::size_t next_sweep = 1024;
  };

  ConstantPtr intern(std::size_t hash, FunctionRef<bool(const Constant&)> matches,
                     FunctionRef<Constant()> make);

  PackedPtr find_or_pack(const ConstantPtr& constant, PackedAs role, const std::string& format,
                         Evaluator& evaluator,
                         FunctionRef<void(const HostView&, PackedConstant&)> fill);

  mutable platform::ForkSafeMutex mutex_;
  WeakTable<Constant> constants_;
  WeakTable<PackedConstant> packed_;
  std::int64_t packing_count_ = 0;
  SlabAllocator slabs_;
  std::size_t unpacked_bytes_ = 0;  // Of the stored tensors: a guess at what is yet to be packed.
  ResidentWeights resident_weights_;
};

}  // namespace falconet
