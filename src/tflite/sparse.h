// Makes a sparse tensor dense.
#pragma once

#include <span>

#include "graph/graph.h"
#include "tflite/table.h"

namespace falconet::tflite {

/// `values` are the elements that the file stores, and `sparsity` says where they go.
StoredTensor densify(const Table& sparsity, std::span<const std::byte> values,
                     const TensorType& type);

}  // namespace falconet::tflite
