#include "ir/constant_pool.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <map>
#include <string_view>

#include "core/platform/pages.h"

namespace falconet {
namespace {

// Evaluating and destroying a recipe recurse, so a longer chain is cut by evaluating it.
constexpr int max_recipe_depth = 128;

// Under this size a packed constant is not counted as a weight.
constexpr std::size_t least_counted_bytes = 16384;

std::size_t mix(std::size_t hash, std::size_t value) {
  return (hash ^ value) * 0x01000193U + (hash >> 7U);
}

std::size_t hash_of(const void* address) {
  return std::hash<const void*>{}(address);
}

std::size_t hash_of(const AxisList& values) {
  std::size_t hash = values.size();
  for (const Index value : values) hash = mix(hash, static_cast<std::size_t>(value));
  return hash;
}

}  // namespace

template <typename T>
std::shared_ptr<const T> ConstantPool::WeakTable<T>::find(
    std::size_t hash, FunctionRef<bool(const T&)> matches) const {
  const auto [first, last] = entries.equal_range(hash);
  for (auto entry = first; entry != last; ++entry) {
    std::shared_ptr<const T> candidate = entry->second.lock();
    if (candidate && matches(*candidate)) return candidate;
  }
  return nullptr;
}

template <typename T>
void ConstantPool::WeakTable<T>::insert(std::size_t hash, const std::shared_ptr<const T>& entry) {
  const auto is_dead = [](const auto& pair) { return pair.second.expired(); };
  const auto [first, last] = entries.equal_range(hash);
  if (const auto dead = std::find_if(first, last, is_dead); dead != last) {
    dead->second = entry;
    return;
  }
  if (entries.size() >= next_sweep) {
    std::erase_if(entries, is_dead);
    next_sweep = std::max(next_sweep, 2 * entries.size());
  }
  entries.emplace(hash, entry);
}

ConstantPtr ConstantPool::intern(std::size_t hash, FunctionRef<bool(const Constant&)> matches,
                                 FunctionRef<Constant()> make) {
  const std::scoped_lock lock(mutex_);
  ConstantPtr constant = constants_.find(hash, matches);
  if (!constant) {
    constant = std::make_shared<const Constant>(make());
    constants_.insert(hash, constant);
  }
  return constant;
}

ConstantPtr ConstantPool::stored(const StoredTensor& tensor) {
  const auto matches = [&](const Constant& other) {
    const auto* candidate = std::get_if<StoredTensor>(&other.source);
    return candidate != nullptr && candidate->type == tensor.type &&
           candidate->bytes.data.data() == tensor.bytes.data.data() &&
           candidate->file == tensor.file && candidate->offset == tensor.offset;
  };
  return intern(mix(hash_of(tensor.bytes.data.data()), static_cast<std::size_t>(tensor.offset)),
                matches, [&] {
                  unpacked_bytes_ += tensor.type.bytes();
                  return Constant{tensor.type, tensor};
                });
}

ConstantPtr ConstantPool::literal(const HostView& elements) {
  const TensorType type = elements.type();
  MemoryCharge charge(type.bytes());
  std::string copy(charge.bytes(), '\0');
  copy_elements(elements, HostView::dense(copy.data(), type));
  const auto matches = [&](const Constant& other) {
    const auto* candidate = std::get_if<StoredTensor>(&other.source);
    return candidate != nullptr && candidate->type == type &&
           std::ranges::equal(std::as_bytes(std::span(copy)), candidate->bytes.data);
  };
  return intern(mix(std::hash<std::string>{}(copy), hash_of(type.shape)), matches, [&] {
    const auto owner = std::make_shared<const std::pair<std::string, MemoryCharge>>(
        std::move(copy), std::move(charge));
    return Constant{type, StoredTensor{type, {std::as_bytes(std::span(owner->first)), owner}}};
  });
}

ConstantPtr ConstantPool::derive(Recipe&& recipe, const NodeInfo* author, Evaluator& evaluator) {
  const TensorType type = recipe.output_types[recipe.output];
  std::size_t hash = mix(recipe.primitive.index(), hash_of(type.shape));
  if (const auto* slice = std::get_if<Slice>(&recipe.primitive)) {
    hash = mix(hash, hash_of(slice->starts));  // One table may be sliced in thousands of places.
  }
  int depth = 0;
  bool differs = false;
  for (const ConstantPtr& operand : recipe.operands) {
    hash = mix(hash, hash_of(operand.get()));
    depth = std::max(depth, operand->depth + 1);
    differs |= operand->differs_by_layer;
  }
  const auto matches = [&](const Constant& other) {
    return other.recipe() != nullptr && *other.recipe() == recipe;
  };
  const ConstantPtr constant = intern(
      hash, matches, [&] { return Constant{type, std::move(recipe), depth, author, differs}; });
  return depth < max_recipe_depth ? constant : literal(evaluate(*constant, evaluator).view);
}

std::span<const ConstantPtr> ConstantPool::in_layers(const Constant& constant,
                                                     Evaluator& evaluator) {
  if (!constant.in_layers.empty()) return constant.in_layers;
  const Recipe& recipe = *constant.recipe();
  std::vector<Recipe> recipes;
  for (std::size_t number = 0; number < recipe.operands.size(); ++number) {
    if (!recipe.operands[number]->differs_by_layer) continue;
    const std::span operands = in_layers(*recipe.operands[number], evaluator);
    recipes.resize(operands.size(), recipe);
    for (std::size_t layer = 0; layer < operands.size(); ++layer) {
      recipes[layer].operands[number] = operands[layer];
    }
  }
  std::vector<ConstantPtr> made;
  made.reserve(recipes.size());
  for (Recipe& each : recipes) made.push_back(derive(std::move(each), constant.author, evaluator));
  return constant.in_layers = std::move(made);
}

bool ConstantPool::has(Property property, const Constant& constant, Evaluator& evaluator,
                       FunctionRef<bool(const Constant&)> test) {
  std::optional<bool>& known = constant.properties.at(static_cast<std::size_t>(property));
  std::unique_lock lock(mutex_);
  if (known) return *known;
  lock.unlock();
  const auto has_it = [&](const ConstantPtr& x) { return has(property, *x, evaluator, test); };
  const bool found = constant.differs_by_layer
                         ? std::ranges::all_of(in_layers(constant, evaluator), has_it)
                         : test(constant);
  lock.lock();
  known = found;
  return found;
}

bool ConstantPool::is_all_finite(const Constant& constant, Evaluator& evaluator) {
  return has(Property::all_finite, constant, evaluator, [&](const Constant& each) {
    return std::ranges::all_of(evaluate(each, evaluator).view.to_vector<double>(),
                               [](double element) { return std::isfinite(element); });
  });
}

PackedPtr ConstantPool::packed(const ConstantPtr& constant, PackedAs role,
                               const std::string& format, Evaluator& evaluator,
                               FunctionRef<Memory(const HostView&)> pack) {
  return find_or_pack(
      constant, role, format, evaluator,
      [&](const HostView& elements, PackedConstant& made) { made.memory = pack(elements); });
}

PackedPtr ConstantPool::packed_on_device(const ConstantPtr& constant, PackedAs role,
                                         const std::string& format, Evaluator& evaluator,
                                         FunctionRef<DeviceMemoryPtr(const HostView&)> pack) {
  return find_or_pack(
      constant, role, format, evaluator,
      [&](const HostView& elements, PackedConstant& made) { made.on_device = pack(elements); });
}

PackedPtr ConstantPool::find_or_pack(const ConstantPtr& constant, PackedAs role,
                                     const std::string& format, Evaluator& evaluator,
                                     FunctionRef<void(const HostView&, PackedConstant&)> fill) {
  const std::size_t hash = hash_of(constant.get());
  const auto matches = [&](const PackedConstant& other) {
    return other.source == constant && other.format == format;
  };
  std::unique_lock lock(mutex_);
  if (PackedPtr found = packed_.find(hash, matches)) return found;
  lock.unlock();

  WeightReader& weights = evaluator.weights();
  const Index count = constant->type.count();
  std::map<const StoredTensor*, Bytes> sources;
  const auto read = [&](const StoredTensor& tensor) {
    Bytes& bytes = sources[&tensor];
    if (!bytes.owner) bytes = weights.read_to_pack(tensor, role, count);
    return bytes;
  };
  const auto made = std::make_shared<PackedConstant>(PackedConstant{constant, format});
  fill(evaluate(*constant, evaluator, read).view, *made);

  lock.lock();
  if (PackedPtr found = packed_.find(hash, matches)) return found;  // A clone was quicker.
  packed_.insert(hash, made);
  unpacked_bytes_ -= std::min(unpacked_bytes_, constant->type.bytes());
  if (made->bytes() >= least_counted_bytes) ++packing_count_;
  lock.unlock();
  for (const auto& [tensor, bytes] : sources)
    weights.note_packed(*tensor, role, count, bytes, made);
  return made;
}

Memory ConstantPool::allocate_weights(std::size_t bytes) {
  std::unique_lock lock(mutex_);
  Memory memory = slabs_.allocate(bytes, unpacked_bytes_);
  lock.unlock();
  platform::prefault({memory.data(), bytes});
  return memory;
}

std::size_t ConstantPool::packed_bytes() const {
  const std::scoped_lock lock(mutex_);
  std::size_t total = 0;
  for (const auto& [hash, entry] : packed_.entries) {
    if (const PackedPtr alive = entry.lock()) total += alive->bytes();
  }
  return total;
}

std::int64_t ConstantPool::packing_count() const {
  const std::scoped_lock lock(mutex_);
  return packing_count_;
}

}  // namespace falconet
