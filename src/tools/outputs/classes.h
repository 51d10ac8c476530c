// Prints a classifier's best classes.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "tools/console/console.h"
#include "tools/runner/inputs.h"

namespace falconet::tools {

/// Prints the `top` classes of each item in the batch, from the first output that has a score for
/// each label. Errors name `labels_file`.
void print_classes(const std::vector<NamedTensor>& results, const std::vector<std::string>& labels,
                   const std::filesystem::path& labels_file, int top, Console& console);

}  // namespace falconet::tools
