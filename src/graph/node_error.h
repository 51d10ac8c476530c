// Errors in a model: each names the node, its operator, its inputs and what to do about it.
#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "core/geometry.h"
#include "falconet/error.h"
#include "falconet/run_options.h"

namespace falconet {

/// What is most likely wrong when a node does not fit its inputs.
enum class LikelyCause : std::uint8_t {
  file,    ///< Nothing that the caller chooses has reached the node.
  sizes,   ///< Of the model's inputs, which leave some open.
  values,  ///< Of the model's inputs.
};

/// "float32 [1,3,224,224]".
std::string to_string(const TensorType& type);

/// Throws `error` again as one of this node, unless it already names a node. `inputs` describe
/// what the node was given, where that is known.
[[noreturn]] void fail_at_node(const NodeInfo& node, const Error& error,
                               std::span<const std::string> inputs = {},
                               LikelyCause likely_cause = LikelyCause::file);

}  // namespace falconet
