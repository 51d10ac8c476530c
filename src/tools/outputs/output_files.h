// Saves tensors under safe file names, derived from the untrusted names in a model.
#pragma once

#include <filesystem>
#include <vector>

#include "tools/runner/inputs.h"

namespace falconet::tools {

/// Writes each tensor to NAME.npy, and returns the paths. Every file is directly inside `folder`,
/// and no two tensors share one, even where the file system ignores case.
std::vector<std::filesystem::path> save_tensors(const std::vector<NamedTensor>& tensors,
                                                const std::filesystem::path& folder);

}  // namespace falconet::tools
