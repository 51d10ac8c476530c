// Spares a language model the logits of tokens that nobody asks about.
#pragma once

#include <string_view>

#include "falconet/model.h"

namespace falconet {

inline constexpr std::string_view logits_output = "logits";

/// Transformers' name for the input that says how many of the last tokens get logits.
inline constexpr std::string_view logits_to_keep_input = "num_logits_to_keep";

/// The model with that input added, which slices the hidden states before the last matmul. Gives
/// the model itself if it has such an input, or if its logits do not plainly come from a matmul.
Model with_logits_to_keep(const Model& model);

}  // namespace falconet
