// Finds the input of a stage that a size is computed from, such as a decoder's offset.
#pragma once

#include <optional>

#include "ir/program.h"

namespace falconet {

/// The number of the input, if steps compute `value` from one that holds a single integer, and it
/// changes whenever that does. A plan for each value of the input is then no more than it needs.
std::optional<std::size_t> find_size_input(const Program& program, ValueId value);

}  // namespace falconet
