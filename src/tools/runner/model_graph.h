// Reads a model's graph without checking that Falconet can run it.
#pragma once

#include <filesystem>
#include <vector>

#include "onnx/reader.h"

namespace falconet::tools {

/// Unlike Model::open, this also reads a model that Falconet cannot run.
ReadModel read_graph(const std::filesystem::path& path);

/// The files that hold its weights. Of a damaged model, those that it names before the damage.
std::vector<std::filesystem::path> external_data_of(const std::filesystem::path& path);

}  // namespace falconet::tools
