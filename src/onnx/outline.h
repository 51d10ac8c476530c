// Lazy loading: reads a model's outline, which is all of its file but the weights. They stay in the
// file until a session needs them.
#pragma once

#include "core/snapshot.h"

namespace falconet::onnx {

/// The file's bytes, each at its own offset. Unless the file is in memory anyway, the raw data of
/// tensors of `least_weight_bytes` or more is missing, and takes no memory.
Bytes read_outline(const Snapshot& file);

}  // namespace falconet::onnx
