// Saving tensors under names that came out of a model.
#pragma once

#include <filesystem>
#include <vector>

#include "tools/inputs.h"

namespace falconet::tools {

/// Writes each tensor to NAME.npy, and gives the paths. Every file is directly inside `folder`,
/// and no two tensors share one, even where the file system ignores case.
std::vector<std::filesystem::path> save_tensors(const std::vector<NamedTensor>& tensors,
                                                const std::filesystem::path& folder);

}  // namespace falconet::tools
