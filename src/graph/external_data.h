// Finds the files in which a model keeps its weights.
#pragma once

#include <filesystem>

#include "graph/model_source.h"

namespace falconet {

/// Opens the external data files in the folder of `model` and below it. A location that leads out
/// of there is refused, whether by its text or through a symbolic link.
ModelSource::Resolver resolver_beside(std::filesystem::path model);

}  // namespace falconet
