// Finds where a language model changes its ways once a text is long.
//
// Phi's LongRoPE takes other rotary tables beyond the length that it was first trained for. They
// apply to every token of a long text, so keys that were cached under the short tables are void.
#pragma once

#include <string_view>
#include <vector>

#include "graph/graph.h"

namespace falconet {

inline constexpr std::string_view text_length_input = "text_length";

/// Gives the numbers that an If compares the length of `mask` with. If there are any, it adds the
/// input `text_length_input` for those comparisons, so that each chunk of a text takes one branch.
std::vector<Index> switch_by_text_length(ModelFile& file, NameId mask);

}  // namespace falconet
