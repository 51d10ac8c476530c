// Spares a language model the logits of tokens that nobody asks about.
#pragma once

#include <string_view>

#include "graph/graph.h"

namespace falconet {

inline constexpr std::string_view logits_output = "logits";

/// Transformers' name for the input that says how many of the last tokens get logits.
inline constexpr std::string_view logits_to_keep_input = "num_logits_to_keep";

/// The same number, negated. As a slice's bound it must be an input: computing it would end a
/// stage.
inline constexpr std::string_view logits_start_input = "logits_start";

/// Adds the latter input, which slices the hidden states before the last matmul. Does nothing if
/// the model has the former, or if its logits do not plainly come from a matmul.
void add_logits_to_keep(ModelFile& file);

}  // namespace falconet
