// The ways in which a reader makes a StoredTensor.
#pragma once

#include <memory>
#include <span>

#include "core/memory.h"
#include "core/snapshot.h"
#include "graph/graph.h"

namespace falconet {

/// A tensor of this size stays in its file until a plan needs it.
inline constexpr std::size_t least_weight_bytes = 16384;

/// For a tensor that is larger than its bytes in the file, and so counts against the limits.
std::shared_ptr<Memory> zeros_for(const TensorType& type);

StoredTensor stored_in(const std::shared_ptr<Memory>& memory, const TensorType& type);

/// Throws ErrorCode::invalid_model unless a tensor of this type takes so many bytes.
void require_size(std::size_t bytes, const TensorType& type);

/// A tensor whose `bytes` lie within `image`, which is what the reader holds of `file`. The tensor
/// keeps the image alive only if the file is in memory anyway.
StoredTensor stored_within(const SnapshotPtr& file, const Bytes& image,
                           std::span<const std::byte> bytes, const TensorType& type);

}  // namespace falconet
